//! Panels of horizontal bars, as SVG.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figure::number;
use crate::contender::Contender;
use crate::names::name;

const PANEL_WIDTH: i32 = 440;
const TITLE_HEIGHT: i32 = 54;
const ROW_HEIGHT: i32 = 22;
const NAME_WIDTH: i32 = 150;
const LONGEST_BAR: f64 = 220.0;

const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const OFFLANE: RGBColor = RGBColor(0x1f, 0x6f, 0xd0);
const PEER: RGBColor = RGBColor(0xa8, 0xae, 0xb5);

pub struct Panel {
    pub title: String,
    /// The unit, and which direction is better.
    pub subtitle: &'static str,
    pub bars: Vec<(Contender, f64)>,
}

/// Draws the panels two abreast, each on a linear scale of its own that starts at zero.
pub fn draw(path: &Path, panels: &[Panel]) -> Result<()> {
    let (rows, columns) = (panels.len().div_ceil(2), panels.len().min(2));
    let Some(bars) = panels.iter().map(|panel| panel.bars.len()).max() else {
        return Ok(());
    };
    let height = TITLE_HEIGHT + ROW_HEIGHT * bars as i32 + 12;
    let size = (PANEL_WIDTH as u32 * columns as u32, height as u32 * rows as u32);
    let root = SVGBackend::new(path, size).into_drawing_area();
    // An opaque background keeps the text readable on a dark page.
    root.fill(&WHITE)?;
    for (area, panel) in root.split_evenly((rows, columns)).iter().zip(panels) {
        draw_panel(area, panel)?;
    }
    Ok(root.present()?)
}

fn draw_panel(area: &DrawingArea<SVGBackend<'_>, Shift>, panel: &Panel) -> Result<()> {
    let text = |size: i32, align: HPos| {
        ("sans-serif", size).into_font().color(&INK).pos(Pos::new(align, VPos::Center))
    };
    area.draw_text(&panel.title, &text(20, HPos::Left), (14, 20))?;
    area.draw_text(panel.subtitle, &text(14, HPos::Left), (14, 40))?;
    let largest = panel.bars.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);
    for (row, &(contender, value)) in (0..).zip(&panel.bars) {
        let middle = TITLE_HEIGHT + ROW_HEIGHT * row + ROW_HEIGHT / 2;
        let end = NAME_WIDTH + (LONGEST_BAR * value / largest).ceil() as i32;
        let colour = if contender.is_peer() { PEER } else { OFFLANE };
        area.draw(&Rectangle::new([(NAME_WIDTH, middle - 8), (end, middle + 8)], colour.filled()))?;
        area.draw_text(&name(contender), &text(16, HPos::Right), (NAME_WIDTH - 8, middle))?;
        area.draw_text(&number(value), &text(16, HPos::Left), (end + 6, middle))?;
    }
    Ok(())
}
