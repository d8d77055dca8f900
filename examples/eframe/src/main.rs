//! Click to add a point and watch the band tighten; click with the right button to start again. The model runs on
//! eframe's own device, and no frame waits for it.

use cnp_wgpu::embed::{Context, Network, Readback};
use cnp_wgpu::{Model, wgpu};
use eframe::egui::{self, Color32, Pos2, Rect, pos2};

/// Places along x to predict at.
const PLACES: usize = 200;
/// The window shows -2 to 2 both ways, with y upward.
const VIEW: Rect = Rect { min: pos2(-2.0, 2.0), max: pos2(2.0, -2.0) };

struct App {
    device: wgpu::Device,
    queue: wgpu::Queue,
    network: Network,
    context: Context,
    new_point: wgpu::Buffer,
    places: wgpu::Buffer,
    results: wgpu::Buffer,
    readback: Readback,
    points: Vec<Pos2>,
    /// `[mean, sd]` at each place, as last read back.
    curve: Vec<f32>,
    /// The context has changed since the last request.
    changed: bool,
    waiting: bool,
}

fn place(index: usize) -> f32 {
    egui::lerp(VIEW.min.x..=VIEW.max.x, index as f32 / (PLACES - 1) as f32)
}

impl App {
    fn new(gpu: &eframe::egui_wgpu::RenderState) -> cnp_wgpu::Result<Self> {
        let (device, queue) = (gpu.device.clone(), gpu.queue.clone());
        let [new_point, places, results] = [2, PLACES, 2 * PLACES].map(|floats| {
            let (size, usage) =
                (4 * floats as u64, wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST);
            device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        });
        queue.write_buffer(&places, 0, bytemuck::cast_slice(&std::array::from_fn::<_, PLACES, _>(place)));
        let network = Network::new(&device, &Model::built_in("gp-rbf")?)?;
        Ok(Self {
            context: network.context(),
            readback: Readback::new(&device, 2 * PLACES),
            points: Vec::new(),
            curve: Vec::new(),
            changed: true,
            waiting: false,
            device,
            queue,
            network,
            new_point,
            places,
            results,
        })
    }

    fn compute(&mut self, added: Option<Pos2>, cleared: bool) -> cnp_wgpu::Result<()> {
        if let Some(curve) = self.readback.take()? {
            (self.curve, self.waiting) = (curve, false);
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        if cleared {
            self.points.clear();
            self.context.clear(&mut encoder);
        }
        if let Some(point) = added {
            // Only the new point is encoded: the context holds the others as a sum.
            self.points.push(point);
            self.queue.write_buffer(&self.new_point, 0, bytemuck::cast_slice(&[point.x, point.y]));
            self.network.extend(&mut encoder, &self.context, self.new_point.slice(..))?;
        }
        self.changed |= cleared || added.is_some();
        if self.changed && !self.waiting {
            self.network.decode(
                &mut encoder,
                &self.context,
                self.places.slice(..),
                self.results.slice(..),
            )?;
            self.readback.request(&mut encoder, self.results.slice(..))?;
            (self.changed, self.waiting) = (false, true);
        }
        self.queue.submit([encoder.finish()]);
        Ok(())
    }

    fn paint(&self, painter: &egui::Painter, to_screen: egui::emath::RectTransform) {
        let (mut band, mut line) = (egui::Mesh::default(), Vec::new());
        for (index, &[mean, sd]) in self.curve.as_chunks().0.iter().enumerate() {
            line.push(to_screen * pos2(place(index), mean));
            for edge in [mean - 2.0 * sd, mean + 2.0 * sd] {
                band.colored_vertex(to_screen * pos2(place(index), edge), Color32::from_rgb(178, 209, 242));
            }
        }
        (2..band.vertices.len() as u32).for_each(|last| band.add_triangle(last - 2, last - 1, last));
        painter.rect_filled(*to_screen.to(), 0.0, Color32::WHITE);
        painter.add(band);
        painter.line(line, egui::Stroke::new(2.0, Color32::from_rgb(26, 77, 179)));
        for &point in &self.points {
            painter.circle_filled(to_screen * point, 4.5, Color32::BLACK);
        }
        let hint = format!("{} points. Click to add one, right-click to clear.", self.points.len());
        painter.text(
            to_screen * pos2(-1.95, 1.9),
            egui::Align2::LEFT_TOP,
            hint,
            Default::default(),
            Color32::BLACK,
        );
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let (response, painter) = ui.allocate_painter(ui.available_size(), egui::Sense::click());
        let to_screen = egui::emath::RectTransform::from_to(VIEW, response.rect);
        let click = response.interact_pointer_pos().filter(|_| response.clicked());
        self.compute(click.map(|click| to_screen.inverse() * click), response.secondary_clicked())
            .expect("the GPU failed");
        self.paint(&painter, to_screen);
        if self.waiting {
            ui.ctx().request_repaint();
        }
    }
}

fn main() -> eframe::Result {
    let viewport = egui::ViewportBuilder::default().with_inner_size([768.0, 432.0]);
    eframe::run_native(
        "cnp-wgpu",
        eframe::NativeOptions { viewport, ..Default::default() },
        Box::new(|creation| {
            Ok(Box::new(App::new(creation.wgpu_render_state.as_ref().ok_or("eframe has no wgpu device")?)?))
        }),
    )
}
