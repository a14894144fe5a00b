//! The results, as a Markdown table.

use std::fmt;
use std::time::Duration;

const HEADINGS: [&str; 6] = ["Figure", "Measured", "Baseline", "Ratio", "Target", "Result"];

#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Time(Duration),
    Bytes(u64),
    /// Bytes a second.
    Rate(f64),
    /// Events a second.
    EventRate(f64),
}

/// What the measured figure should be, in relation to its baseline.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// At most this multiple of it.
    Within(f64),
    /// Smaller by at least this factor.
    Better(f64),
    /// At least this share of it.
    Reaches(f64),
}

pub(crate) struct Row([String; 6]);

impl Row {
    pub(crate) fn ratio(name: &str, measured: impl Into<Figure>, baseline: impl Into<Figure>, target: Target) -> Self {
        let (measured, baseline) = (measured.into(), baseline.into());
        let ratio = measured.amount() / baseline.amount();
        let (shown, met) = match target {
            Target::Within(most) if ratio < 0.01 => (format!("{ratio:.4}x"), ratio <= most),
            Target::Within(most) if most < 1.0 => (format!("{ratio:.3}x"), ratio <= most),
            Target::Within(most) => (format!("{ratio:.2}x"), ratio <= most),
            Target::Better(least) => (format!("{:.1}x better", ratio.recip()), ratio.recip() >= least),
            Target::Reaches(least) => (format!("{:.0}%", ratio * 100.0), ratio >= least),
        };
        Self([name.into(), measured.to_string(), baseline.to_string(), shown, target.to_string(), verdict(met)])
    }

    pub(crate) fn under(name: &str, measured: impl Into<Figure>, limit: impl Into<Figure>) -> Self {
        let (measured, limit) = (measured.into(), limit.into());
        let result = verdict(measured.amount() < limit.amount());
        Self([name.into(), measured.to_string(), String::new(), String::new(), format!("under {limit}"), result])
    }

    pub(crate) fn at_least(name: &str, measured: Figure, least: Figure) -> Self {
        let result = verdict(measured.amount() >= least.amount());
        Self([name.into(), measured.to_string(), String::new(), String::new(), format!("at least {least}"), result])
    }

    /// A count, of which at least `least_percent` should be `part`.
    pub(crate) fn share(name: &str, part: u64, whole: u64, least_percent: u64) -> Self {
        let shown = format!("{:.1}%", 100.0 * part as f64 / whole as f64);
        let result = verdict(part * 100 >= whole * least_percent);
        Self([name.into(), part.to_string(), whole.to_string(), shown, format!("at least {least_percent}%"), result])
    }

    pub(crate) fn without_target(name: &str, measured: impl Into<Figure>) -> Self {
        Self([name.into(), measured.into().to_string(), String::new(), String::new(), String::new(), String::new()])
    }

    pub(crate) fn not_run(name: &str, target: Target, reason: &str) -> Self {
        let result = format!("not run: {reason}");
        Self([name.into(), String::new(), String::new(), String::new(), target.to_string(), result])
    }
}

fn verdict(met: bool) -> String {
    if met { "met" } else { "MISSED" }.into()
}

pub(crate) fn render(rows: &[Row]) -> String {
    let width = |column: usize| rows.iter().map(|row| row.0[column].len()).fold(HEADINGS[column].len(), usize::max);
    let widths: [usize; 6] = std::array::from_fn(width);
    let line = |cells: &[String; 6]| {
        let padded: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", padded.join(" | "))
    };
    let head = [HEADINGS.map(String::from), widths.map(|width| "-".repeat(width))];
    head.iter().chain(rows.iter().map(|row| &row.0)).map(line).collect()
}

impl Figure {
    /// In seconds, bytes, or bytes a second.
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
            Self::Rate(rate) | Self::EventRate(rate) => rate,
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [smallest, larger @ ..] = match self {
            Self::Time(_) => [(1e-6, "us"), (1e-3, "ms"), (1.0, "s")],
            Self::Bytes(_) => [(1e3, "KB"), (1e6, "MB"), (1e9, "GB")],
            Self::Rate(_) => [(1e3, "KB/s"), (1e6, "MB/s"), (1e9, "GB/s")],
            Self::EventRate(_) => [(1.0, "/s"), (1e3, "thousand/s"), (1e6, "million/s")],
        };
        let (scale, unit) = larger.into_iter().rfind(|(scale, _)| self.amount() >= *scale).unwrap_or(smallest);
        write!(f, "{:.1} {unit}", self.amount() / scale)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Within(most) => write!(f, "within {most}x"),
            Self::Better(least) => write!(f, "{least}x better"),
            Self::Reaches(least) => write!(f, "at least {:.0}%", least * 100.0),
        }
    }
}
