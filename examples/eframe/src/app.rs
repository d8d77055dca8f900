//! The points, the view and the controls.

use cnp_wgpu::Points;
use eframe::egui::emath::RectTransform;
use eframe::egui::{self, Color32, Pos2, Rect, Response, Stroke, Vec2, pos2, vec2};
use eframe::egui_wgpu::RenderState;

use crate::map::{Map, Shown};
use crate::report::Report;

/// A pointer this many screen points from a marker is on it.
const GRIP: f32 = 10.0;

struct Reading {
    place: Pos2,
    value: f32,
}

pub struct App {
    map: Map,
    readings: Vec<Reading>,
    /// The place at the middle of the window, and the screen points in one unit of the map.
    centre: Pos2,
    zoom: f32,
    dragged: Option<usize>,
    next_value: f32,
    shown: Shown,
    report: Option<Report>,
    /// What has stopped the map, if anything has.
    failure: Option<cnp_wgpu::Error>,
    gpu: RenderState,
}

/// Returns readings of a made-up landscape, along a sunflower's spiral.
fn survey() -> Vec<Reading> {
    let reading = |index: u8| {
        let place =
            (Vec2::angled(2.4 * f32::from(index)) * vec2(0.56, 0.32) * (f32::from(index) + 0.5).sqrt())
                .to_pos2();
        let value = 50.0
            + 24.0 * (1.3 * place.x + 0.5 * place.y).sin()
            + 18.0 * (1.7 * place.y - 0.4 * place.x).cos();
        Reading { place, value }
    };
    (0..48).map(reading).collect()
}

impl App {
    pub fn new(gpu: &RenderState) -> cnp_wgpu::Result<Self> {
        Ok(Self {
            map: Map::new(gpu)?,
            readings: survey(),
            centre: Pos2::ZERO,
            zoom: 100.0,
            dragged: None,
            next_value: 100.0,
            shown: Shown::Mean,
            report: None,
            failure: None,
            gpu: gpu.clone(),
        })
    }

    fn controls(&mut self, ui: &mut egui::Ui) {
        ui.horizontal_wrapped(|ui| {
            if ui.button("Self-test and benchmark").clicked() {
                self.report = Some(Report::new(&self.gpu));
            }
            ui.selectable_value(&mut self.shown, Shown::Mean, "Mean");
            ui.selectable_value(&mut self.shown, Shown::Sd, "Standard deviation");
            if ui.button("Clear").clicked() {
                self.readings.clear();
                self.dragged = None;
            }
            ui.label("Value of the next point:");
            ui.add(egui::DragValue::new(&mut self.next_value).range(0.0..=100.0));
        });
        ui.label(format!(
            "Click to add a point, drag to move it, and right-click or hold to remove it. Drag to pan, and scroll to zoom. Dark is 0, and light is {}.",
            self.shown.top()
        ));
        if let Some(failure) = &self.failure {
            ui.colored_label(Color32::RED, failure.to_string());
        }
    }

    fn to_screen(&self, screen: Rect) -> RectTransform {
        RectTransform::from_to(Rect::from_center_size(self.centre, screen.size() / self.zoom), screen)
    }

    fn follow_pointer(&mut self, response: &Response) {
        let to_screen = self.to_screen(response.rect);
        let Some(pointer) = response.interact_pointer_pos().or(response.hover_pos()) else { return };
        let reading_at = |pointer: Pos2| {
            self.readings.iter().rposition(|reading| (to_screen * reading.place).distance(pointer) < GRIP)
        };
        let (under_pointer, place) = (reading_at(pointer), to_screen.inverse() * pointer);
        if response.drag_started() {
            self.dragged = response.ctx.input(|input| input.pointer.press_origin()).and_then(reading_at);
        }
        self.dragged.take_if(|_| !response.dragged());
        match (self.dragged, under_pointer) {
            (Some(index), _) => self.readings[index].place = place,
            _ if response.dragged() => self.centre -= response.drag_delta() / self.zoom,
            (_, Some(index)) if response.secondary_clicked() => _ = self.readings.remove(index),
            (_, None) if response.clicked() => self.readings.push(Reading { place, value: self.next_value }),
            _ => {}
        }
        let factor =
            response.ctx.input(|input| input.zoom_delta() * (input.smooth_scroll_delta().y / 400.0).exp());
        if factor != 1.0 {
            // The place under the pointer stays there.
            self.zoom = (self.zoom * factor).clamp(5.0, 5000.0);
            self.centre = place - (pointer - response.rect.center()) / self.zoom;
        }
    }

    fn show_map(&mut self, ui: &mut egui::Ui) -> cnp_wgpu::Result<()> {
        let (response, painter) = ui.allocate_painter(ui.available_size(), egui::Sense::click_and_drag());
        self.follow_pointer(&response);
        let to_screen = self.to_screen(response.rect);
        let x = Vec::from_iter(
            self.readings.iter().flat_map(|reading| [reading.place.x, reading.place.y]).map(f64::from),
        );
        let y = Vec::from_iter(self.readings.iter().map(|reading| f64::from(reading.value)));
        // The map pauses while the benchmark has the GPU.
        let is_paused = self.report.as_ref().is_some_and(|report| !report.is_done());
        if is_paused
            || self.map.advance(Points { x: &x, y: &y }, *to_screen.from(), ui.input(|input| input.time))?
        {
            ui.ctx().request_repaint();
        }
        if let Some((image, area)) = self.map.image(self.shown) {
            painter.image(
                image,
                to_screen.transform_rect(area),
                Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0)),
                Color32::WHITE,
            );
        }
        for reading in &self.readings {
            painter.circle(to_screen * reading.place, 3.5, Color32::WHITE, Stroke::new(1.5, Color32::BLACK));
        }
        Ok(())
    }

    fn show_report(&mut self, context: &egui::Context) {
        let (Some(report), mut is_open) = (&mut self.report, true) else { return };
        report.advance(context.input(|input| input.time));
        egui::Window::new("Report").open(&mut is_open).default_pos([20.0, 70.0]).default_width(520.0).show(
            context,
            |ui| {
                if ui.add_enabled(report.is_done(), egui::Button::new("Copy")).clicked() {
                    context.copy_text(report.text.clone());
                }
                egui::ScrollArea::vertical().stick_to_bottom(true).show(ui, |ui| ui.monospace(&report.text));
            },
        );
        self.report.take_if(|_| !is_open);
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        egui::Panel::top("controls").show(ui, |ui| self.controls(ui));
        egui::CentralPanel::no_frame().show(ui, |ui| self.failure = self.show_map(ui).err());
        self.show_report(ui.ctx());
    }
}
