//! Figures as people read them.

/// Such as `40 ms`, `1.4 s`, `12 min` or `6.5 h`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds.max(0.0) * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Only none is 0%, and only all is 100%.
pub fn percent(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        share if !share.is_finite() => "-".into(),
        share if share > 1e-6 && share < 1.0 => "<1%".into(),
        share if share > 99.0 && share < 100.0 - 1e-6 => ">99%".into(),
        share => format!("{:.0}%", share.abs()),
    }
}

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
