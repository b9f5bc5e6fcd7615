//! The results as an SVG: bars of time and of memory, side by side.

use crate::ModelMeasurements;
use crate::measure::Cost;
use crate::peer::Peer;

const WIDTH: usize = 800;
const MARGIN: usize = 16;
const PANEL_X_OFFSETS: [usize; 2] = [140, 470];
const MAX_BAR_LENGTH: f64 = 265.0;
const HEADER_HEIGHT: usize = 72;
const BAR_PITCH: usize = 14;
/// For `bir` with ranged integers, `bir` with plain `int`, and each peer. They also differ in lightness, for
/// colour-blind readers.
const COLOURS: [&str; 5] = ["#0b62b0", "#62aeea", "#8a8f98", "#c3c7cd", "#e0a030"];
const GROUP_HEIGHT: usize = (COLOURS.len() + 1) * BAR_PITCH;

struct Panel {
    title: &'static str,
    metric: fn(Cost) -> f64,
    decimals: usize,
}

const PANELS: [Panel; 2] = [
    Panel { title: "Time (seconds)", metric: |cost| cost.seconds, decimals: 2 },
    Panel { title: "Peak memory (MiB)", metric: |cost| cost.mebibytes, decimals: 0 },
];

pub fn render_svg(results: &[ModelMeasurements]) -> String {
    let height = HEADER_HEIGHT + results.len() * GROUP_HEIGHT;
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##
        ),
        "<title>Time and peak memory of bir, SPIN and Rumur. Shorter is better.</title>".to_owned(),
        // An embedded SVG does not inherit the page's theme, so it needs an explicit background.
        format!(r##"<rect width="{WIDTH}" height="{height}" rx="8" fill="#fafbfc"/>"##),
    ];
    lines.extend(render_legend());
    for (row, result) in results.iter().enumerate() {
        lines.push(render_text(MARGIN, get_row_top(row) + GROUP_HEIGHT / 2 - 3, "", &result.model.name));
    }
    for (panel, left) in PANELS.iter().zip(PANEL_X_OFFSETS) {
        lines.extend(panel.render_svg(left, results));
    }
    lines.join("\n") + "\n</svg>\n"
}

fn render_legend() -> impl Iterator<Item = String> {
    let names = ["bir", "bir, plain int"].into_iter().chain(Peer::ALL.map(Peer::name));
    names.zip(COLOURS).enumerate().flat_map(|(index, (name, colour))| {
        let left = PANEL_X_OFFSETS[0] + index * 128;
        [render_bar(left, MARGIN, 12.0, colour), render_text(left + 18, MARGIN + 11, "", name)]
    })
}

impl Panel {
    fn render_svg(&self, left: usize, results: &[ModelMeasurements]) -> Vec<String> {
        let max_value = results.iter().flat_map(get_costs).map(self.metric).fold(0.0, f64::max);
        let mut lines = vec![render_text(left, HEADER_HEIGHT - 12, r#" font-weight="bold""#, self.title)];
        for (row, result) in results.iter().enumerate() {
            for (index, (value, colour)) in get_costs(result).map(self.metric).zip(COLOURS).enumerate() {
                let top = get_row_top(row) + index * BAR_PITCH;
                let length = (value / max_value * MAX_BAR_LENGTH).max(1.0);
                let label = format!("{value:.*}", self.decimals);
                lines.push(render_bar(left, top, length, colour));
                lines.push(render_text(left + length as usize + 6, top + 10, r#" font-size="11""#, &label));
            }
        }
        lines
    }
}

fn get_costs(result: &ModelMeasurements) -> impl Iterator<Item = Cost> {
    [result.ranged.all_workers, result.plain.all_workers].into_iter().chain(result.peers.iter().copied())
}

fn get_row_top(row: usize) -> usize {
    HEADER_HEIGHT + row * GROUP_HEIGHT
}

fn render_bar(left: usize, top: usize, length: f64, colour: &str) -> String {
    format!(r#"<rect x="{left}" y="{top}" width="{length:.1}" height="{}" fill="{colour}"/>"#, BAR_PITCH - 2)
}

fn render_text(left: usize, baseline: usize, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{left}" y="{baseline}"{attributes}>{content}</text>"#)
}
