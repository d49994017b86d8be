//! JSON Schema's view of types, numbers and equality, in which `1` and `1.0` are the same.

use std::cmp::Ordering;

use serde_json::{Number, Value};

/// Whether `value` has the JSON Schema type `name`. `1.0` is an `integer`.
pub fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => {
            name == "number" || (name == "integer" && float(number).fract() == 0.0)
        }
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// The exact value of a whole number; floats would blur those above 2^53.
fn whole(number: &Number) -> Option<i128> {
    let float = float(number);
    number
        .as_i128()
        .or((float.fract() == 0.0 && float.abs() < 1e30).then_some(float as i128))
}

/// A whole float as an integer, if 64 bits hold it.
pub fn as_integer(number: &Number) -> Option<Number> {
    Number::from_i128(whole(number)?)
}

/// The range of an `integer` with this schemars `format`. A pack's `usize` has 32 bits.
pub fn integer_range(format: Option<&str>) -> (i64, u64) {
    let (signed, bits) = match format.unwrap_or_default() {
        "int8" => (true, 8),
        "int16" => (true, 16),
        "int32" | "int" => (true, 32),
        "int64" => (true, 64),
        "uint8" => (false, 8),
        "uint16" => (false, 16),
        "uint32" | "uint" => (false, 32),
        "uint64" | "uint128" => (false, 64),
        _ => return (i64::MIN, u64::MAX),
    };
    if signed {
        (i64::MIN >> (64 - bits), u64::MAX >> (65 - bits))
    } else {
        (0, u64::MAX >> (64 - bits))
    }
}

/// Orders two numbers, exactly if both are whole.
pub fn compare(a: &Number, b: &Number) -> Ordering {
    whole(a)
        .zip(whole(b))
        .map_or_else(|| float(a).total_cmp(&float(b)), |(a, b)| a.cmp(&b))
}

/// Exact in decimal, as the numbers are written: 0.3 is a multiple of 0.1, though not in binary.
pub fn is_multiple(number: &Number, of: &Number) -> bool {
    let ((digits, exponent), (divisor, divisor_exponent)) = (decimal(number), decimal(of));
    if divisor == 0 || digits == 0 {
        return divisor != 0;
    }
    let shift = exponent.abs_diff(divisor_exponent);
    if exponent < divisor_exponent {
        let scaled = 10_u128
            .checked_pow(shift)
            .and_then(|power| power.checked_mul(divisor));
        return scaled.is_some_and(|divisor| digits % divisor == 0);
    }
    // A divisor of 64 bits has at most 64 factors of 2 or 5, so further tens change nothing.
    (0..shift.min(64)).fold(digits % divisor, |rest, _| rest * 10 % divisor) == 0
}

/// The magnitude of `number`, as digits and a power of ten.
fn decimal(number: &Number) -> (u128, i32) {
    if let Some(integer) = number.as_i128() {
        return (integer.unsigned_abs(), 0);
    }
    let text = format!("{:e}", float(number).abs());
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let places = mantissa.len().saturating_sub("0.".len()) as i32;
    let digits = mantissa.replace('.', "").parse().unwrap_or_default();
    (digits, exponent.parse::<i32>().unwrap_or_default() - places)
}

/// A canonical text for the value: two values have the same text exactly if they are equal.
pub fn identity(value: &Value) -> String {
    match value {
        Value::Number(number) => {
            whole(number).map_or_else(|| number.to_string(), |whole| whole.to_string())
        }
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(identity).collect::<Vec<_>>().join(",")
        ),
        Value::Object(object) => {
            let mut entries: Vec<_> = object
                .iter()
                .map(|(key, item)| format!("{key:?}:{}", identity(item)))
                .collect();
            entries.sort();
            format!("{{{}}}", entries.join(","))
        }
        _ => value.to_string(),
    }
}

/// Deep equality, in which `1` equals `1.0`.
pub fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => compare(a, b).is_eq(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

/// About how many steps it takes to read all of `value`.
pub fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text_weight(text),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(object) => object
            .iter()
            .map(|(key, item)| text_weight(key) + weight(item))
            .sum(),
        _ => 0,
    }
}

/// About how many steps it takes to read `text`.
pub fn text_weight(text: &str) -> usize {
    text.len() / 64
}
