//! Series of points on two axes.

use loopx_kernel::pack::view::Series;
use maud::{Markup, html};

use super::scale::Scale;
use super::swatch;

/// A longer series has a dot only at its end.
const MOST_DOTS: usize = 20;

pub fn plot(x_label: &str, y_label: &str, series: &[Series]) -> Option<Markup> {
    let points = series.iter().flat_map(|series| &series.points);
    let x = Scale::over(points.clone().map(|[x, _]| *x))?;
    let y = Scale::over(points.map(|[_, y]| *y))?;
    let down = |value: f64| format!("{:.2}", 100.0 - y.place(value));
    let gutter = y.ticks.iter().map(|tick| y.label(*tick).len()).max()? * 8 + 8;
    let path = |series: &Series| -> Vec<String> {
        series
            .points
            .iter()
            .map(|[across, up]| format!("{},{}", x.place(*across), down(*up)))
            .collect()
    };
    Some(html! {
        div.lines {
            p.y-label { (y_label) }
            svg.ruler.upright width=(gutter) height="100%" aria-hidden="true" {
                @for tick in &y.ticks {
                    text x=(gutter - 8) y={ (down(*tick)) "%" } dy="0.35em" text-anchor="end" {
                        (y.label(*tick))
                    }
                }
            }
            svg.field width="100%" height="100%" role="img"
                aria-label={ (y_label) " by " (x_label) }
            {
                @for tick in &y.ticks {
                    line.grid x2="100%" y1={ (down(*tick)) "%" } y2={ (down(*tick)) "%" } {}
                }
                (x.grid())
                // A polyline takes no percentages, so this layer is stretched instead.
                svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                    @for (index, it) in series.iter().enumerate() {
                        polyline class={ "series n" (index) } points=(path(it).join(" ")) {}
                    }
                }
                @for (index, it) in series.iter().enumerate() {
                    @let dots = if it.points.len() > MOST_DOTS { 1 } else { MOST_DOTS };
                    @for [across, up] in it.points.iter().rev().take(dots) {
                        circle class={ "dot n" (index) } cx=(x.percent(*across))
                            cy={ (down(*up)) "%" } r="3"
                        {
                            title { (it.label) ": " (y.label(*up)) " at " (x.label(*across)) }
                        }
                    }
                }
            }
            (x.ruler())
            p.x-label { (x_label) }
            ul.legend {
                @for (index, it) in series.iter().enumerate() {
                    li {
                        (swatch("series", index))
                        span {
                            (it.label)
                            @if let Some([_, last]) = it.points.last() {
                                ": ends at " (y.label(*last))
                            }
                        }
                    }
                }
            }
        }
    })
}
