//! Line plots drawn with characters.

use loopx_kernel::pack::view::Series;

use crate::PLOT_WIDTH;
use crate::axis::Axis;
use crate::width::fit;

const ROWS: usize = 10;
const MAX_COLUMNS: usize = 60;
const GLYPHS: [char; 8] = ['*', 'o', '+', 'x', '#', '@', '%', '='];

pub fn plot(x_label: &str, y_label: &str, series: &[Series]) -> Option<Vec<String>> {
    let x_axis = Axis::over(series.iter().flat_map(finite_points).map(|[x, _]| x))?;
    let y_axis = Axis::over(series.iter().flat_map(finite_points).map(|[_, y]| y))?;
    let ticks = [y_axis.low, y_axis.high].map(|y| (y_axis.cell(y, ROWS), y_axis.label(y)));
    let margin = ticks.iter().map(|(_, label)| label.len()).max()?;
    let columns = MAX_COLUMNS.min(PLOT_WIDTH - margin - 2);
    let mut grid = vec![vec![' '; columns]; ROWS];
    let mut legend = Vec::new();
    for (series, glyph) in series.iter().zip(GLYPHS.into_iter().cycle()) {
        let mut previous = None;
        for [x, y] in finite_points(series) {
            let point = [x_axis.cell(x, columns), y_axis.cell(y, ROWS)];
            for [column, row] in segment(previous.replace(point).unwrap_or(point), point) {
                *grid.get_mut(row)?.get_mut(column)? = glyph;
            }
        }
        legend.push(format!("{glyph} {}", fit(&series.label, PLOT_WIDTH - 2)));
    }
    let mut lines = Vec::from_iter((!y_label.is_empty()).then(|| fit(y_label, PLOT_WIDTH)));
    for (row, cells) in grid.iter().enumerate().rev() {
        let tick = ticks
            .iter()
            .find(|(at, _)| *at == row)
            .map_or("", |(_, label)| label);
        lines.push(format!("{tick:>margin$} |{}", String::from_iter(cells)));
    }
    lines.push(format!("{:margin$} +{}", "", "-".repeat(columns)));
    lines.push(format!("{:margin$}  {}", "", x_axis.ends(columns)));
    lines.extend(
        (!x_label.is_empty()).then(|| format!("{:margin$}  {}", "", fit(x_label, columns))),
    );
    lines.extend(legend);
    Some(lines)
}

fn finite_points(series: &Series) -> impl Iterator<Item = [f64; 2]> {
    series
        .points
        .iter()
        .copied()
        .filter(|[x, y]| x.is_finite() && y.is_finite())
}

/// The cells on a straight line, both ends included.
fn segment(from: [usize; 2], to: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let steps = from[0].abs_diff(to[0]).max(from[1].abs_diff(to[1])).max(1);
    (0..=steps).map(move |step| {
        [0, 1].map(|axis| (from[axis] * (steps - step) + to[axis] * step + steps / 2) / steps)
    })
}
