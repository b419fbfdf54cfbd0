//! Durations as programs give them.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

/// Takes `90s`, `5m`, `1h30m` or plain seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    match parsed {
        None => Err(format!("\"{text}\" is not a duration; write it like \"90s\", \"5m\" or \"1h30m\"")),
        Some(duration) if duration > LONGEST => Err(format!("\"{text}\" is longer than 30 days")),
        Some(duration) => Ok(duration),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read_and_others_refused() {
        for (text, seconds) in [("90", 90.0), ("0.5", 0.5), ("90s", 90.0), ("1h30m", 5400.0), ("1.5m", 90.0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs_f64(seconds)), "{text}");
        }
        for text in ["", "soon", "-5", "-5s", "NaN", "inf", "1e300", "5M", "5 minuets"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
