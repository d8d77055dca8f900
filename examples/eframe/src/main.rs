//! A live map: `general` predicts a field from points that you add, drag and remove. The model runs on eframe's own device,
//! in a window or in a web page, and no frame waits for it.

mod app;
mod map;
mod report;

use eframe::egui;

fn create(
    context: &eframe::CreationContext,
) -> Result<Box<dyn eframe::App>, Box<dyn std::error::Error + Send + Sync>> {
    context.egui_ctx.set_theme(egui::Theme::Light);
    let gpu = context.wgpu_render_state.as_ref().ok_or("eframe has no wgpu device")?;
    Ok(Box::new(app::App::new(gpu)?))
}

#[cfg(not(target_arch = "wasm32"))]
fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([900.0, 540.0]);
    eframe::run_native("cnp-wgpu", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
}

#[cfg(target_arch = "wasm32")]
fn main() {}

/// `index.html` calls this once it has found WebGPU.
#[cfg(target_arch = "wasm32")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub async fn start(canvas: web_sys::HtmlCanvasElement) -> Result<(), wasm_bindgen::JsValue> {
    eframe::WebRunner::new().start(canvas, eframe::WebOptions::default(), Box::new(create)).await
}
