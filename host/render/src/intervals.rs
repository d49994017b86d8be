//! Intervals on one axis, crossed by their reference marks.

use loopx_kernel::pack::view::{Interval, Mark};

use crate::PLOT_WIDTH;
use crate::axis::Axis;
use crate::width::{fit, pad, width};

const MAX_LABEL: usize = 24;
const MAX_CELLS: usize = 41;
/// If the figures leave the bars less than this, they move to a line of their own.
const MIN_CELLS: usize = 16;

pub fn plot(intervals: &[Interval], marks: &[Mark]) -> Option<Vec<String>> {
    let values = |interval: &Interval| [interval.estimate, interval.low, interval.high];
    let intervals: Vec<&Interval> = intervals
        .iter()
        .filter(|interval| values(interval).iter().all(|value| value.is_finite()))
        .collect();
    let marks: Vec<&Mark> = marks.iter().filter(|mark| mark.value.is_finite()).collect();
    intervals.first()?;
    let axis = Axis::over(
        intervals
            .iter()
            .copied()
            .flat_map(values)
            .chain(marks.iter().map(|mark| mark.value)),
    )?;
    let figures = |interval: &Interval| {
        let [estimate, low, high] = values(interval).map(|value| axis.label(value));
        format!("{estimate} [{low}, {high}]")
    };
    let labels = intervals
        .iter()
        .map(|interval| &interval.label)
        .chain(marks.iter().map(|mark| &mark.label));
    let label_width = labels.map(|label| width(&fit(label, MAX_LABEL))).max()?;
    let figures_width = intervals
        .iter()
        .map(|interval| figures(interval).len())
        .max()?;
    let room = PLOT_WIDTH.saturating_sub(label_width + figures_width + 4);
    let cells = if room < MIN_CELLS {
        MAX_CELLS
    } else {
        room.min(MAX_CELLS)
    };
    let aside = |text: &str| format!("  {}", fit(text, PLOT_WIDTH - 2));
    let row = |label: &str, bar: String, figures: String| {
        let drawn = format!("{}  {bar}", pad(&fit(label, MAX_LABEL), label_width));
        if room < MIN_CELLS {
            vec![drawn, aside(&figures)]
        } else {
            vec![format!("{drawn}  {figures}")]
        }
    };
    let mark_cells: Vec<usize> = marks
        .iter()
        .map(|mark| axis.cell(mark.value, cells))
        .collect();
    let mut lines = Vec::new();
    for interval in intervals {
        let places = values(interval).map(|value| axis.cell(value, cells));
        lines.extend(row(
            &interval.label,
            (0..cells)
                .map(|cell| glyph(cell, places, &mark_cells))
                .collect(),
            figures(interval),
        ));
        lines.extend((!interval.note.is_empty()).then(|| aside(&interval.note)));
    }
    for (mark, place) in marks.iter().zip(&mark_cells) {
        lines.extend(row(
            &mark.label,
            pad(&format!("{}^", " ".repeat(*place)), cells),
            axis.label(mark.value),
        ));
    }
    lines.push(format!("{}  {}", " ".repeat(label_width), axis.ends(cells)));
    Some(lines)
}

fn glyph(cell: usize, [estimate, low, high]: [usize; 3], marks: &[usize]) -> char {
    let (left, right) = (low.min(high), low.max(high));
    let inside = (left..=right).contains(&cell);
    match cell {
        _ if cell == estimate => 'o',
        _ if cell == left => '[',
        _ if cell == right => ']',
        _ if marks.contains(&cell) && inside => '+',
        _ if marks.contains(&cell) => '|',
        _ if inside => '-',
        _ => ' ',
    }
}
