//! A chart over time, as SVG paths in a box that is stretched to fit. Its labels are HTML, so they
//! keep their size on a phone.

use std::fmt::Write;

use askama::Template;

/// The width of one period, and the height of the box.
const STEP: usize = 10;
const HEIGHT: f64 = 100.0;

/// A value for each period, or none where nothing was measured.
pub(crate) struct Series {
    pub(crate) name: &'static str,
    /// The class that gives it a colour.
    pub(crate) class: &'static str,
    pub(crate) values: Vec<Option<u64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    StackedBars,
    Lines,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(crate) struct Chart<'a> {
    pub(crate) title: &'a str,
    pub(crate) shape: Shape,
    /// When each period starts.
    pub(crate) periods: &'a [String],
    pub(crate) series: Vec<Series>,
    pub(crate) format: fn(u64) -> String,
}

impl Chart<'_> {
    fn width(&self) -> usize {
        STEP * self.periods.len()
    }

    fn height_at(&self, period: usize) -> u64 {
        let values = self.series.iter().filter_map(|it| it.values[period]);
        match self.shape {
            Shape::StackedBars => values.sum(),
            Shape::Lines => values.max().unwrap_or(0),
        }
    }

    fn highest_period(&self) -> Option<usize> {
        let periods = (0..self.periods.len()).filter(|period| self.height_at(*period) > 0);
        periods.max_by_key(|period| self.height_at(*period))
    }

    /// A round number that is at least the highest value, and whose half is round too.
    fn top(&self) -> u64 {
        let highest = self
            .highest_period()
            .map_or(1, |period| self.height_at(period));
        let unit = 10u64.pow(highest.ilog10());
        let round =
            [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map(|it| unit.saturating_mul(it) / 10);
        let fits = |top: &u64| *top >= highest && top.is_multiple_of(2);
        round.into_iter().find(fits).unwrap_or(highest)
    }

    fn value_labels(&self) -> [String; 3] {
        let top = self.top();
        [(self.format)(top), (self.format)(top / 2), "0".to_owned()]
    }

    fn time_labels(&self) -> impl Iterator<Item = &String> {
        let count = self.periods.len();
        let places = [0, count / 2, count.saturating_sub(1)];
        places.into_iter().filter_map(|at| self.periods.get(at))
    }

    /// Each series, with its path.
    fn paths(&self) -> Vec<(&Series, String)> {
        let scale = HEIGHT / self.top() as f64;
        let mut floors = vec![HEIGHT; self.periods.len()];
        let paths = self.series.iter().map(|series| {
            let (mut path, mut is_joined) = (String::new(), false);
            for (period, (value, floor)) in series.values.iter().zip(&mut floors).enumerate() {
                let (x, height) = (STEP * period, value.map(|it| it as f64 * scale));
                let _ = match (self.shape, height) {
                    (_, None) | (Shape::StackedBars, Some(0.0)) => Ok(()),
                    (Shape::StackedBars, Some(height)) => {
                        // One error among a million calls still shows.
                        let height = height.max(0.6);
                        *floor -= height;
                        write!(path, "M{} {floor:.1}h8v{height:.1}h-8z", x + 1)
                    }
                    (Shape::Lines, Some(height)) => {
                        let (middle, y) = (x + STEP / 2, HEIGHT - height);
                        match (is_joined, series.values.get(period + 1)) {
                            (true, _) => write!(path, "L{middle} {y:.1}"),
                            (false, Some(Some(_))) => write!(path, "M{middle} {y:.1}"),
                            // A point with no neighbour is a dash.
                            (false, _) => write!(path, "M{} {y:.1}h8", x + 1),
                        }
                    }
                };
                is_joined = value.is_some();
            }
            (series, path)
        });
        paths.collect()
    }

    fn describe(&self, period: usize) -> String {
        let values = (self.series.iter())
            .filter_map(|it| Some(format!("{} {}", it.name, (self.format)(it.values[period]?))));
        format!(
            "{} UTC: {}",
            self.periods[period],
            Vec::from_iter(values).join(", ")
        )
    }

    /// What a screen reader says in place of the picture.
    fn alternative(&self) -> String {
        match self.highest_period() {
            Some(period) => format!("{}. Highest at {}.", self.title, self.describe(period)),
            None => format!("{}. None in this time.", self.title),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(shape: Shape, series: &[&[Option<u64>]]) -> (u64, Vec<String>) {
        let periods = vec![String::new(); series[0].len()];
        let series = series.iter().map(|values| Series {
            name: "",
            class: "",
            values: values.to_vec(),
        });
        let chart = Chart {
            title: "",
            shape,
            periods: &periods,
            series: series.collect(),
            format: |it| it.to_string(),
        };
        (
            chart.top(),
            chart.paths().into_iter().map(|(_, path)| path).collect(),
        )
    }

    #[test]
    fn bars_stack_under_a_round_top() {
        let (top, paths) = drawn(
            Shape::StackedBars,
            &[&[Some(0), Some(25)], &[Some(0), Some(10)]],
        );
        assert_eq!(top, 40);
        assert_eq!(paths, ["M11 37.5h8v62.5h-8z", "M11 12.5h8v25.0h-8z"]);
        assert_eq!(drawn(Shape::StackedBars, &[&[Some(0)]]).0, 2);
    }

    #[test]
    fn a_line_breaks_where_nothing_was_measured() {
        let (_, paths) = drawn(Shape::Lines, &[&[Some(10), Some(5), None, Some(0)]]);
        assert_eq!(paths, ["M5 0.0L15 50.0M31 100.0h8"]);
    }
}
