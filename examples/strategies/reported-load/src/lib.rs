//! A strategy plugin: it balances on a load that each node reports in a response
//! header, and so sees work that does not pass through this gateway.
//!
//! A report is always a little old, and sending everything to the best one would
//! swamp that node. So a report scales the count of requests in flight, which
//! is current: the cost is (in flight + 1) × (load + 1) / weight.

use poolgate::{Attempt, Json, Node, Outcome, Request};
use std::collections::HashMap;
use std::time::Duration;

/// A node that fails or refuses at once looks idle, so that counts as this load.
const FAILURE_LOAD: f64 = 8.0;
/// How far a lower report moves the estimate. A higher one replaces it.
const EASING: f64 = 0.3;
/// An absurd report must not keep a node out for long.
const HIGHEST_LOAD: f64 = 100.0;
/// Reports fade, or a node that was avoided could never send a better one.
const HALF_LIFE: Duration = Duration::from_secs(1);
const FORGET_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
struct ReportedLoad {
    header: String,
    full: f64,
    reports: HashMap<String, Report>,
}

struct Report {
    load: f64,
    at: Duration,
}

poolgate::export!(ReportedLoad: configure, observe, pick);

impl ReportedLoad {
    fn configure(&mut self, config: Json) -> Result<(), String> {
        (self.header, self.full) = ("X-Load".into(), 1.0);
        for (key, value) in config.members() {
            match key.as_str() {
                "header" => self.header = value.string().ok_or("header must be a header's name")?,
                "full" => self.full = value.number().filter(|n| *n > 0.0).ok_or("full must be a number above 0")?,
                _ => return Err(format!("{key} is not one of header and full")),
            }
        }
        Ok(())
    }

    fn observe(&mut self, req: &mut Request, attempt: &Attempt) {
        let (id, now) = (attempt.node.id(), poolgate::now());
        let reported = req.response_header(&self.header).and_then(|text| text.trim().parse::<f64>().ok());
        let reported = reported.filter(|load| *load >= 0.0).map(|load| load / self.full);
        let load = if attempt.outcome == Outcome::FAILURE || attempt.status == 429 {
            Some(reported.unwrap_or(0.0).max(FAILURE_LOAD))
        } else {
            reported
        };
        let Some(load) = load else { return };
        let (load, before) = (load.min(HIGHEST_LOAD), self.load_of(id, now));
        let report = Report { load: load.max(before + EASING * (load - before)), at: now };
        if let Some(known) = self.reports.get_mut(id) {
            *known = report;
        } else {
            // Nodes from DNS come and go, so a new one clears out the old.
            self.reports.retain(|_, old| now.saturating_sub(old.at) < FORGET_AFTER);
            self.reports.insert(id.into(), report);
        }
    }

    fn pick(&mut self, req: &mut Request, nodes: &[Node]) -> Option<usize> {
        let now = poolgate::now();
        let cost = |n: &Node| f64::from(n.in_flight + 1) * (self.load_of(n.id(), now) + 1.0) / f64::from(n.weight);
        // Starting anywhere spreads the requests when nodes tie.
        let start = req.random_below(nodes.len());
        let costs = (start..nodes.len()).chain(0..start).map(|i| (i, cost(&nodes[i])));
        costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(i, _)| i)
    }

    fn load_of(&self, id: &str, now: Duration) -> f64 {
        self.reports.get(id).map_or(0.0, |report| {
            let age = now.saturating_sub(report.at);
            report.load * (-age.as_secs_f64() / HALF_LIFE.as_secs_f64()).exp2()
        })
    }
}
