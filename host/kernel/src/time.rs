//! Instants, to the millisecond. The kernel never reads the clock; callers pass the time in.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

use crate::safety::scrub;
use crate::{Error, Result};

/// An instant, to the millisecond. It is serialised as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Time(Timestamp);

impl Time {
    /// The instant `millis` after the Unix epoch, saturating at the supported range.
    pub fn from_millis(millis: i64) -> Self {
        let end = if millis < 0 {
            Timestamp::MIN
        } else {
            Timestamp::MAX
        };
        Self(Timestamp::from_millisecond(millis).unwrap_or(end))
    }

    /// Milliseconds since the Unix epoch.
    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// The instant `seconds` later, saturating at the supported range.
    #[must_use]
    pub fn plus_seconds(self, seconds: u64) -> Self {
        let millis = i64::try_from(seconds)
            .unwrap_or(i64::MAX)
            .saturating_mul(1000);
        Self::from_millis(self.millis().saturating_add(millis))
    }

    /// Parses an RFC 3339 time, a local date or time in `zone`, or a delay such as `90m`.
    pub fn parse_from(now: Self, zone: &TimeZone, text: &str) -> Result<Self> {
        // Require dashes, or a number of seconds would parse as a date.
        let local = || {
            let time = text
                .parse::<civil::DateTime>()
                .ok()
                .filter(|_| text.get(4..5) == Some("-"))?;
            Some(Self::from_millis(
                zone.to_timestamp(time).ok()?.as_millisecond(),
            ))
        };
        let delay = || {
            seconds_in(text)
                .ok()
                .filter(|_| text.trim_end().ends_with(char::is_alphabetic))
        };
        text.parse().or_else(|error| {
            local()
                .or_else(|| Some(now.plus_seconds(delay()?)))
                .ok_or(error)
        })
    }
}

/// Reads `45`, `90s`, `1h30m` or `2d` as seconds.
pub fn seconds_in(text: &str) -> Result<u64> {
    let text = text.trim();
    let days = || {
        text.strip_suffix('d')?
            .parse::<u64>()
            .ok()?
            .checked_mul(86_400)
    };
    let span = || u64::try_from(text.parse::<SignedDuration>().ok()?.as_secs()).ok();
    text.parse()
        .ok()
        .or_else(days)
        .or_else(span)
        .ok_or_else(|| {
            Error::invalid(
                format!("`{}` is not a length of time", scrub(text, 60)),
                "Write seconds, or a length such as 90s, 15m, 2h or 3d.",
            )
        })
}

fn not_a_time(text: &str) -> Error {
    Error::invalid(
        format!("`{}` is not a time", scrub(text, 60)),
        "Write a date (2027-01-31), a time (2027-01-31T09:00, or with Z for UTC) or a delay (90m, \
         2d).",
    )
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let instant = text.parse::<Timestamp>().map_err(|_| not_a_time(text))?;
        Ok(Self::from_millis(instant.as_millisecond()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.0)
    }
}

/// Always with three decimals, so that instants sort as their text does.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.3}", self.0))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_dates_and_delays() {
        let zone = TimeZone::fixed(jiff::tz::offset(-8));
        let read =
            |text| Time::parse_from(Time::default(), &zone, text).map(|time| time.to_string());
        assert_eq!(
            read("2027-01-31T09:00:00+02:00").unwrap(),
            "2027-01-31T07:00:00Z"
        );
        assert_eq!(read("2027-01-31").unwrap(), "2027-01-31T08:00:00Z");
        assert_eq!(read("2027-01-31T09:00").unwrap(), "2027-01-31T17:00:00Z");
        assert_eq!(read("1h30m").unwrap(), "1970-01-01T01:30:00Z");
        assert_eq!(read("2d").unwrap(), "1970-01-03T00:00:00Z");
        for bad in ["2027-02-30", "20270131", "-5m", "soon", ""] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn json_sorts_as_time_does() {
        let texts = [0, 60, 61, 100, 1_000]
            .map(|millis| serde_json::to_string(&Time::from_millis(millis)).unwrap());
        assert!(texts.is_sorted(), "{texts:?}");
        assert_eq!(texts[1], r#""1970-01-01T00:00:00.060Z""#);
    }

    #[test]
    fn a_huge_delay_saturates() {
        assert!(Time::default().plus_seconds(u64::MAX) > Time::from_millis(1 << 45));
    }
}
