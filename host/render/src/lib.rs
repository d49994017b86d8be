//! How replies look to people: readable in a terminal, and valid as Markdown. Each drawing ends
//! with a line break.

mod axis;
mod card;
mod intervals;
mod lines;
mod object;
mod table;
#[cfg(test)]
mod tests;
mod width;

pub use self::axis::Axis;
pub use self::card::card;
pub use self::object::object;
pub use self::table::table;

/// The columns that a plot may fill.
const PLOT_WIDTH: usize = 80;
