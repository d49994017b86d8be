//! One date, hour, month or ISO week, as a span of hours since 1970.

use std::ops::Range;

use jiff::civil::{Date, ISOWeekDate, Weekday, date};

const EPOCH: Date = date(1970, 1, 1);
/// Other four-digit numbers are more likely sizes or ids.
const YEARS: Range<i64> = 1970..2100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
}

pub struct Moment {
    pub hours: Range<i64>,
    pub unit: Unit,
}

/// Reads from the front of lower-case text.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn digits(self) -> usize {
        self.0.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn number(&mut self, length: usize) -> Option<i64> {
        let (digits, rest) = self
            .0
            .split_at_checked(length)
            .filter(|_| self.digits() >= length)?;
        self.0 = rest;
        digits.parse().ok()
    }

    /// A whole number of one or two digits.
    fn short_number(&mut self) -> Option<i64> {
        let length = self.digits();
        if length > 2 {
            None
        } else {
            self.number(length)
        }
    }

    fn eat(&mut self, options: &[&'static str]) -> Option<&'static str> {
        let (found, rest) = options
            .iter()
            .find_map(|option| Some((*option, self.0.strip_prefix(option)?)))?;
        self.0 = rest;
        Some(found)
    }

    /// Runs `read`, and moves on only if it finds something.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut trial = *self;
        let found = read(&mut trial)?;
        *self = trial;
        Some(found)
    }
}

/// The moment at the front of `text`, and the rest. The error says why such a moment cannot exist.
pub fn read(text: &str) -> Option<(Result<Moment, String>, &str)> {
    let mut cursor = Cursor(text);
    let run = cursor.digits();
    let year = cursor.number(4).filter(|year| YEARS.contains(year))?;
    let moment = match run {
        4 => after_year(&mut cursor, year)?,
        8 | 10 | 12 | 14 => {
            let (month, day) = (cursor.number(2)?, cursor.number(2)?);
            if month == 0 && day == 0 {
                return None;
            }
            let time = if run == 8 {
                cursor.attempt(time_of_day)
            } else {
                clock(&mut cursor, false)
            };
            day_or_hour(year, month, day, time)
        }
        _ => return None,
    };
    let inside_a_word = cursor
        .0
        .starts_with(|next: char| next.is_ascii_alphanumeric())
        && !cursor.0.starts_with("to");
    (!inside_a_word).then_some((moment, cursor.0))
}

/// A week without its year, as at the end of `2026w20-w24`.
pub fn read_week_after(start: i64, text: &str) -> Option<(Result<Moment, String>, &str)> {
    let mut cursor = Cursor(text);
    cursor.eat(&["w"])?;
    let year = date_of(start)?.iso_week_date().year();
    Some((week(year.into(), cursor.short_number()?), cursor.0))
}

fn after_year(cursor: &mut Cursor, year: i64) -> Option<Result<Moment, String>> {
    if cursor
        .eat(&["-week", "_week", "-wk", "_wk", "wk", "-w", "_w", " w", "w"])
        .is_some()
    {
        return Some(week(year, cursor.short_number()?));
    }
    let separator = cursor.eat(&["-", "/", ".", "_", "年"])?;
    let padded = cursor.digits() == 2;
    let month = cursor.short_number()?;
    let day = cursor.attempt(|cursor| {
        cursor.eat(&[separator, "月"])?;
        cursor.short_number()
    });
    let Some(day) = day else {
        let first = civil(year, month, 1).filter(|_| padded && separator == "-")?;
        let start = hours_at(first);
        return Some(Ok(Moment {
            hours: start..start + 24 * i64::from(first.days_in_month()),
            unit: Unit::Month,
        }));
    };
    cursor.eat(&["日"]);
    Some(day_or_hour(year, month, day, cursor.attempt(time_of_day)))
}

struct Time {
    hour: i64,
    /// Hours ahead of UTC.
    offset: i64,
    on_the_hour: bool,
}

fn time_of_day(cursor: &mut Cursor) -> Option<Time> {
    let marked = cursor.eat(&["t", " ", "_", "/"])? == "t";
    // After anything but a `T`, more digits are the next date.
    let plain = cursor.digits() == 2;
    if marked || plain {
        clock(cursor, marked)
    } else {
        None
    }
}

fn clock(cursor: &mut Cursor, after_t: bool) -> Option<Time> {
    let hour = cursor.number(2)?;
    let (mut on_the_hour, mut has_seconds) = (true, false);
    for _ in 0..2 {
        let part = cursor.attempt(|cursor| {
            cursor.eat(&[":", ""]);
            cursor.number(2)
        });
        on_the_hour &= part.unwrap_or(0) == 0;
        has_seconds = part.is_some();
    }
    cursor.eat(&[".000000", ".000"]);
    cursor.eat(&["h", "z", " utc"]);
    let offset = cursor.attempt(|cursor| {
        let sign = if cursor.eat(&["+", "-"])? == "+" {
            1
        } else {
            -1
        };
        // A bare `10:00-12:00` may be two hours of one day, and a larger number begins a year.
        let hours = cursor
            .number(2)
            .filter(|hours| *hours <= 14 && (sign > 0 || after_t || has_seconds))?;
        cursor.eat(&[":"]);
        Some((sign * hours, cursor.number(2)?))
    });
    let (offset, minutes) = offset.unwrap_or_default();
    Some(Time {
        hour,
        offset,
        on_the_hour: on_the_hour && minutes == 0,
    })
}

fn day_or_hour(year: i64, month: i64, day: i64, time: Option<Time>) -> Result<Moment, String> {
    let start = hours_at(
        civil(year, month, day)
            .ok_or_else(|| format!("{year}-{month:02}-{day:02} is not a date"))?,
    );
    match time {
        None => Ok(Moment {
            hours: start..start + 24,
            unit: Unit::Day,
        }),
        Some(Time { hour: 25.., .. }) => Err("a day has no hour past 24".into()),
        Some(Time {
            on_the_hour: false, ..
        }) => Err("a time must be on the hour, in UTC too".into()),
        Some(Time { hour, offset, .. }) => Ok(Moment {
            hours: start + hour - offset..start + hour - offset + 1,
            unit: Unit::Hour,
        }),
    }
}

fn week(year: i64, week: i64) -> Result<Moment, String> {
    let monday = ISOWeekDate::new(year as i16, week as i8, Weekday::Monday);
    let start = hours_at(
        monday
            .map_err(|_| format!("{year} has no ISO week {week}"))?
            .date(),
    );
    Ok(Moment {
        hours: start..start + 7 * 24,
        unit: Unit::Week,
    })
}

fn civil(year: i64, month: i64, day: i64) -> Option<Date> {
    Date::new(year as i16, month as i8, day as i8).ok()
}

fn hours_at(day: Date) -> i64 {
    day.duration_since(EPOCH).as_hours()
}

fn date_of(hour: i64) -> Option<Date> {
    EPOCH
        .checked_add(jiff::SignedDuration::from_hours(hour.div_euclid(24) * 24))
        .ok()
}

/// `2026-05-01`, or `2026-05-01T13` with `hourly`.
pub fn spell(hour: i64, hourly: bool) -> String {
    let day = date_of(hour).unwrap_or(EPOCH);
    let day = format!("{}-{:02}-{:02}", day.year(), day.month(), day.day());
    if hourly {
        format!("{day}T{:02}", hour.rem_euclid(24))
    } else {
        day
    }
}
