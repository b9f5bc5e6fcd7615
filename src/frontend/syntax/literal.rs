//! Decoding of literals, which use Java's syntax.

use super::ast::Literal;
use crate::support::arithmetic::{NumberType, Word};

/// A decoded value, or the reason why the literal is invalid.
pub type DecodeResult<T> = Result<T, &'static str>;

const MALFORMED: &str = "not a valid Java number literal";

pub fn decode_literal(text: &str) -> DecodeResult<Literal<String>> {
    let make_real = |value| {
        let number_type = if text.ends_with('f') { NumberType::Float } else { NumberType::Double };
        Literal::Number(number_type, number_type.round_real(value))
    };
    Ok(match text {
        "null" => Literal::Null,
        "true" | "false" => Literal::Boolean(text == "true"),
        "NaNf" | "NaNd" => make_real(f64::NAN),
        "pINFf" | "pINFd" => make_real(f64::INFINITY),
        "nINFf" | "nINFd" => make_real(f64::NEG_INFINITY),
        _ if text.starts_with('"') => {
            Literal::String(String::from_utf16(&unescape(text)?).map_err(|_| "holds half of a surrogate pair")?)
        }
        _ if text.starts_with('\'') => match unescape(text)?[..] {
            [unit] => Literal::Number(NumberType::Int, unit.into()),
            _ => return Err("single quotes hold one 16-bit character; a string takes double quotes"),
        },
        _ => parse_number(&text.to_ascii_lowercase())?,
    })
}

/// Returns the UTF-16 code units between the quotes, with escape sequences decoded.
fn unescape(quoted: &str) -> DecodeResult<Vec<u16>> {
    let mut units = Vec::new();
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some((prefix, escape)) = rest.split_once('\\') {
        units.extend(prefix.encode_utf16());
        let (unit, remainder) = match escape.as_bytes().first() {
            Some(b'u') => {
                let (digits, remainder) = escape.trim_start_matches('u').split_at_checked(4).unwrap_or_default();
                let unit = u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'));
                (unit.ok_or("`\\u` takes four hexadecimal digits")?, remainder)
            }
            Some(first @ b'0'..=b'7') => {
                let max_digits = if *first <= b'3' { 3 } else { 2 };
                let digits = escape.bytes().take(max_digits).take_while(|digit| matches!(digit, b'0'..=b'7'));
                let (unit, length) = digits
                    .fold((0, 0), |(unit, digit_count), digit| (unit * 8 + u16::from(digit - b'0'), digit_count + 1));
                (unit, &escape[length..])
            }
            letter => {
                let index = b"btnfrs\"'\\".iter().position(|escape_letter| Some(escape_letter) == letter);
                let index = index.ok_or("unknown escape; a backslash itself is written `\\\\`")?;
                (b"\x08\t\n\x0c\r \"'\\"[index].into(), &escape[1..])
            }
        };
        units.push(unit);
        rest = remainder;
    }
    units.extend(rest.encode_utf16());
    Ok(units)
}

fn parse_number(text: &str) -> DecodeResult<Literal<String>> {
    let radix = if text.starts_with("0x") { 16 } else { 10 };
    let is_digit_delimited = |part: &str| {
        let is_digit = |c: char| c.is_digit(radix);
        part.is_empty() || part.starts_with(is_digit) && part.ends_with(is_digit)
    };
    if !text.split(|c: char| !c.is_digit(radix) && c != '_').all(is_digit_delimited) {
        return Err("an underscore is allowed only between digits");
    }
    let text = text.replace('_', "");
    match (text.strip_prefix("0x"), text.strip_prefix("0b")) {
        (Some(digits), _) if digits.contains('p') => parse_real(digits, parse_hexadecimal_real),
        (Some(digits), _) => parse_integer(digits, 16),
        (_, Some(digits)) => parse_integer(digits, 2),
        _ if text.contains(['.', 'e', 'f', 'd']) => parse_real(&text, parse_decimal_real),
        _ if text.starts_with('0') => parse_integer(&text, 8),
        _ => parse_integer(&text, 10),
    }
}

fn parse_integer(text: &str, radix: u32) -> DecodeResult<Literal<String>> {
    let (number_type, digits, bits) = match text.strip_suffix('l') {
        Some(digits) => (NumberType::Long, digits, 64),
        None => (NumberType::Int, text, 32),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        let is_invalid_octal = radix == 8 && digits.bytes().all(|digit| digit.is_ascii_digit());
        return Err(if is_invalid_octal {
            "a leading 0 makes it octal, which has no digits 8 and 9"
        } else {
            MALFORMED
        });
    }
    let value = u128::from_str_radix(digits, radix).unwrap_or(u128::MAX);
    // Hexadecimal, octal and binary literals may set the sign bit; decimal literals may not.
    let bound = if radix == 10 { 1 << (bits - 1) } else { 1 << bits };
    match number_type {
        _ if value < bound => Ok(Literal::Number(number_type, NumberType::Long.convert(number_type, value as Word))),
        _ if value == bound && radix == 10 => Ok(Literal::MinMagnitude(number_type)),
        NumberType::Int => Err("too large for an `int`; a `long` ends in `L`"),
        _ => Err("too large for a `long`"),
    }
}

/// `parse` returns the value, and whether all digits before the exponent are zero.
fn parse_real(text: &str, parse: fn(&str, NumberType) -> Option<(f64, bool)>) -> DecodeResult<Literal<String>> {
    let number_type = if text.ends_with('f') { NumberType::Float } else { NumberType::Double };
    let (value, is_zero) = parse(text.strip_suffix(['f', 'd']).unwrap_or(text), number_type).ok_or(MALFORMED)?;
    let word = number_type.round_real(value);
    match number_type.decode_real(word) {
        value if value.is_infinite() => Err("too large for its type"),
        0.0 if !is_zero => Err("too small for its type: it would be 0"),
        _ => Ok(Literal::Number(number_type, word)),
    }
}

fn parse_decimal_real(text: &str, number_type: NumberType) -> Option<(f64, bool)> {
    // Parsing a `float` as `f64` first would round twice.
    let value = if number_type == NumberType::Float { text.parse::<f32>().ok()?.into() } else { text.parse().ok()? };
    Some((value, text.bytes().take_while(|&c| c != b'e').all(|c| matches!(c, b'0' | b'.'))))
}

fn parse_hexadecimal_real(text: &str, _: NumberType) -> Option<(f64, bool)> {
    let (digits, exponent) = text.split_once('p')?;
    let (integer_part, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{integer_part}{fraction}"), 16).ok()?;
    let exponent = (i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64).clamp(-2000, 2000) as i32;
    // Scale in two steps: `2^exponent` may be outside the range of `f64` even if the product is inside it.
    Some((mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2), mantissa == 0))
}
