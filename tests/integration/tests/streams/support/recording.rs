//! Collects the logs, spans and metrics of the test that runs on this thread.

use std::cell::RefCell;
use std::io;
use std::sync::LazyLock;

use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

thread_local! {
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static AROUND_AUDITS: RefCell<Vec<Option<&'static str>>> = const { RefCell::new(Vec::new()) };
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct AroundAudits;

impl<S: Subscriber> Layer<S> for AroundAudits {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if event.metadata().target() == "mcp_axum::audit" {
            let entered = context.current_span().metadata().map(|span| span.name());
            AROUND_AUDITS.with_borrow_mut(|spans| spans.push(entered));
        }
    }
}

/// One subscriber serves all tests, because tracing caches for the whole process whether an
/// event is wanted.
static SPANS: LazyLock<InMemorySpanExporter> = LazyLock::new(|| {
    let spans = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(spans.clone())
        .build();
    tracing_subscriber::registry()
        .with(Targets::new().with_target("mcp_axum", Level::TRACE))
        .with(
            tracing_subscriber::fmt::layer()
                .with_ansi(false)
                .with_writer(|| ThreadLog),
        )
        .with(AroundAudits)
        .with(tracing_opentelemetry::layer().with_tracer(provider.tracer("tests")))
        .init();
    spans
});

pub(super) fn install() {
    LazyLock::force(&SPANS);
}

/// The lines logged since the last call.
pub(crate) fn take_log() -> Vec<String> {
    let text = String::from_utf8(LOG.take()).unwrap();
    text.lines().map(str::to_owned).collect()
}

/// For each audit event since the last call, the span that was entered at the time.
pub(crate) fn take_spans_around_audits() -> Vec<Option<&'static str>> {
    AROUND_AUDITS.take()
}

pub(crate) fn spans_of_trace(trace_id: &str) -> Vec<SpanData> {
    let mut spans = SPANS.get_finished_spans().unwrap();
    spans.retain(|span| span.span_context.trace_id().to_string() == trace_id);
    spans
}

pub(crate) struct Metrics(metrics_exporter_prometheus::PrometheusHandle);

/// Runs `test` with a recorder of its own.
pub(crate) async fn with_metrics(test: impl AsyncFnOnce(Metrics)) {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _guard = metrics::set_default_local_recorder(&recorder);
    test(Metrics(recorder.handle())).await;
}

impl Metrics {
    /// Each series, as Prometheus names it, with its value.
    pub(crate) fn series(&self) -> Vec<(String, f64)> {
        let text = self.0.render();
        text.lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.rsplit_once(' '))
            .map(|(name, value)| (name.to_owned(), value.parse().unwrap()))
            .collect()
    }

    #[track_caller]
    pub(crate) fn get(&self, name: &str) -> f64 {
        let series = self.series();
        match series.iter().find(|(found, _)| found == name) {
            Some((_, value)) => *value,
            None => panic!("no {name} in {series:#?}"),
        }
    }
}
