//! Intervals on one axis, crossed by their reference marks. The figures are text, so the drawing
//! only repeats them.

use loopx_kernel::pack::view::{Interval, Mark};
use maud::{Markup, html};

use super::scale::Scale;
use super::swatch;

pub fn plot(intervals: &[Interval], marks: &[Mark]) -> Option<Markup> {
    intervals.first()?;
    let values = |interval: &Interval| [interval.low, interval.estimate, interval.high];
    let scale = Scale::over(
        intervals
            .iter()
            .flat_map(values)
            .chain(marks.iter().map(|mark| mark.value)),
    )?;
    Some(html! {
        div.intervals {
            @for interval in intervals {
                @let [low, estimate, high] = values(interval).map(|value| scale.percent(value));
                div.name { strong { (interval.label) } span.small.quiet { (interval.note) } }
                div.strip {
                    svg width="100%" height="100%" aria-hidden="true" {
                        (scale.grid())
                        @for (index, mark) in marks.iter().enumerate() {
                            @let x = scale.percent(mark.value);
                            line class={ "mark n" (index) } x1=(x) x2=(x) y2="100%" {}
                        }
                        line.span x1=(low) x2=(high) y1="50%" y2="50%" {}
                        @for end in [&low, &high] {
                            line.end x1=(end) x2=(end) y1="35%" y2="65%" {}
                        }
                        circle.estimate cx=(estimate) cy="50%" r="6" {}
                    }
                }
                div.figures {
                    strong { (scale.label(interval.estimate)) } " "
                    span.small.quiet {
                        (scale.label(interval.low)) " to " (scale.label(interval.high))
                    }
                }
            }
            (scale.ruler())
            ul.legend {
                @for (index, mark) in marks.iter().enumerate() {
                    li {
                        (swatch("mark", index)) span { (mark.label) ": " (scale.label(mark.value)) }
                    }
                }
            }
        }
    })
}
