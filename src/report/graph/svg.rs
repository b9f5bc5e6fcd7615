//! Renders a graph as SVG.

use std::io::{self, Write};

use askama::Template;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::layout::{Extent, LayeredLayout, LayoutSlot};
use super::{Edge, Graph, Node};

/// The width of a character and the height of a line, in the template's font.
const CHAR_WIDTH: f64 = 7.0;
const LINE_HEIGHT: f64 = 14.0;
const PADDING: f64 = 6.0;
const MARGIN: f64 = 16.0;
const SELF_LOOP_WIDTH: f64 = 30.0;

#[derive(Template)]
#[template(path = "report/graph/graph.svg", escape = "html")]
pub struct SvgImage<'a> {
    graph: &'a Graph,
    frames: Vec<(Rectangle, &'a Node)>,
    /// For each edge: its SVG path, whether the path is reversed, the label's bounds, and the edge.
    curves: Vec<(String, bool, Rectangle, &'a Edge)>,
    canvas: Rectangle,
}

#[derive(Clone, Copy)]
struct Rectangle {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

impl Rectangle {
    fn from_lines(lines: &[String], padding: f64) -> Self {
        let column_count = lines.iter().map(|line| line.width()).max().unwrap_or(0);
        let width = column_count as f64 * CHAR_WIDTH + 2.0 * padding;
        let height = lines.len() as f64 * LINE_HEIGHT + 2.0 * padding;
        Self { x: 0.0, y: 0.0, width, height }
    }

    fn with_origin(self, x: f64, y: f64) -> Self {
        Self { x: x.round(), y: y.round(), ..self }
    }
}

impl Graph {
    /// `None` if it is too large to lay out.
    pub fn lay_out_svg(&self) -> Option<SvgImage<'_>> {
        let boxes = self.nodes.iter().map(|node| Rectangle::from_lines(&node.lines, PADDING)).collect_vec();
        let labels = self.edges.iter().map(|edge| Rectangle::from_lines(&edge.label, PADDING / 2.0)).collect_vec();
        let mut extents = boxes
            .iter()
            .map(|node_box| Extent { left: node_box.width / 2.0, right: node_box.width / 2.0, height: node_box.height })
            .collect_vec();
        // A node's self-loops are stacked on its right. `loop_offsets` holds the y offset of each.
        let mut loop_heights = vec![0.0; boxes.len()];
        let mut loop_offsets = vec![0.0; labels.len()];
        for (edge_index, edge) in self.edges.iter().enumerate().filter(|(_, edge)| edge.from == edge.to) {
            let extent = &mut extents[edge.from];
            let loop_height = &mut loop_heights[edge.from];
            loop_offsets[edge_index] = *loop_height;
            *loop_height += labels[edge_index].height;
            extent.right = extent.right.max(extent.left + SELF_LOOP_WIDTH + labels[edge_index].width);
            extent.height = extent.height.max(*loop_height);
        }
        let label_extents = labels.iter().map(|label| Extent { left: 0.0, right: label.width, height: label.height });
        let layout = LayeredLayout::new(self, &extents, &label_extents.collect_vec())?;

        let position_box = |(area, slot): (&Rectangle, &LayoutSlot)| {
            area.with_origin(slot.x - area.width / 2.0, layout.row_ranges[slot.row].start)
        };
        let frames = boxes.iter().zip(&layout.slots).map(position_box).collect_vec();
        let ports = assign_ports(&layout, &frames);
        let curves =
            self.edges.iter().zip(&layout.chains).enumerate().map(|(edge_index, (edge, chain))| match chain[..] {
                [_, second, ..] => {
                    let slot = &layout.slots[second];
                    let row_range = &layout.row_ranges[layout.slots[second].row];
                    let label = labels[edge_index]
                        .with_origin(slot.x + 2.0, (row_range.start + row_range.end - labels[edge_index].height) / 2.0);
                    (build_edge_path(&layout, chain, &frames, &ports), chain[0] != edge.from, label, edge)
                }
                _ => {
                    let Rectangle { x, y, width, height } = frames[edge.from];
                    let label =
                        labels[edge_index].with_origin(x + width + SELF_LOOP_WIDTH, y + loop_offsets[edge_index]);
                    let x = x + width;
                    let y = y + height / 2.0;
                    let control_x = label.x + 6.0;
                    let top = label.y;
                    (
                        format!(
                            "M{x},{}C{control_x},{top} {control_x},{} {x},{}",
                            y - 5.0,
                            top + label.height,
                            y + 5.0
                        ),
                        false,
                        label,
                        edge,
                    )
                }
            });
        let curves = curves.collect();
        let canvas = compute_canvas(&layout, Rectangle::from_lines(&self.caption, 0.0));
        Some(SvgImage { graph: self, frames: frames.iter().copied().zip(&self.nodes).collect(), curves, canvas })
    }
}

impl SvgImage<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        Template::write_into(self, out)
    }
}

/// Maps a node and an adjacent slot to the x at which their edge attaches. Ports are sorted so that edges do not cross.
fn assign_ports(layout: &LayeredLayout, frames: &[Rectangle]) -> FxHashMap<(usize, usize), f64> {
    let chains = layout.chains.iter().filter(|chain| chain.len() > 1);
    let endpoints = chains
        .flat_map(|chain| [((chain[0], true), chain[1]), ((chain[chain.len() - 1], false), chain[chain.len() - 2])]);
    let mut ports = FxHashMap::default();
    for ((node, _), mut slots) in endpoints.into_group_map() {
        slots.sort_by(|&a, &b| layout.slots[a].x.total_cmp(&layout.slots[b].x));
        let frame = frames[node];
        let gap = frames[node].width / (slots.len() + 1) as f64;
        ports.extend(
            slots.into_iter().zip(1..).map(|(slot, port_index)| ((node, slot), frame.x + gap * f64::from(port_index))),
        );
    }
    ports
}

/// The SVG path of `chain`: vertical within each row, and a cubic curve between rows.
fn build_edge_path(
    layout: &LayeredLayout,
    chain: &[usize],
    frames: &[Rectangle],
    ports: &FxHashMap<(usize, usize), f64>,
) -> String {
    let get_port_x = |slot, towards| ports.get(&(slot, towards)).copied().unwrap_or(layout.slots[slot].x);
    let mut path = format!("M{:.0},{}", get_port_x(chain[0], chain[1]), frames[chain[0]].y + frames[chain[0]].height);
    for (&upper, &lower) in chain.iter().tuple_windows() {
        let top = layout.row_ranges[layout.slots[upper].row].end;
        let bottom = layout.row_ranges[layout.slots[lower].row].start;
        let start_x = get_port_x(upper, lower);
        let end_x = get_port_x(lower, upper);
        let middle_y = (top + bottom) / 2.0;
        // Leave a straight segment at each end for the arrowhead.
        let (top, bottom) = (top + PADDING, bottom - PADDING);
        path +=
            &format!("V{top:.0}C{start_x:.0},{middle_y:.0} {end_x:.0},{middle_y:.0} {end_x:.0},{bottom:.0}v{PADDING}");
    }
    path
}

/// The bounding box of all slots and of the caption above them.
fn compute_canvas(layout: &LayeredLayout, caption: Rectangle) -> Rectangle {
    let left = layout.slots.iter().map(|slot| slot.x - slot.extent.left).reduce(f64::min).unwrap_or(0.0);
    let right = layout.slots.iter().map(|slot| slot.x + slot.extent.right).fold(left + caption.width, f64::max);
    let top = -caption.height - MARGIN;
    let bottom = layout.row_ranges.last().map_or(0.0, |row_range| row_range.end);
    let width = (right - left + 2.0 * MARGIN).ceil();
    let height = (bottom - top + 2.0 * MARGIN).ceil();
    Rectangle { width, height, ..caption.with_origin(left - MARGIN, top - MARGIN) }
}
