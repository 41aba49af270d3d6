//! Pawl's own log, on standard error, and traces by OTLP if the standard `OTEL_*` variables name an endpoint.

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::model::error::{Error, Result};

pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    pub fn start() -> Result<Self> {
        let provider = is_wanted().then(provider).transpose()?;
        // Spans are at debug level, so without an exporter nothing enables them and they cost one comparison.
        let spans = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("pawl"));
            let layer =
                layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
            layer.with_filter(Targets::new().with_target("pawl", Level::DEBUG))
        });
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let log = log.with_filter(Targets::new().with_target("pawl", Level::INFO).with_default(Level::ERROR));
        tracing_subscriber::registry().with(log).with(spans).try_init().map_err(Error::internal)?;
        Ok(Self(provider))
    }

    pub fn flush(self) {
        self.0.map(|provider| provider.shutdown_with_timeout(Duration::from_secs(2)));
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_ascii_lowercase())
}

fn is_wanted() -> bool {
    variable("OTEL_EXPORTER_OTLP_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")).is_some()
        && variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
        && variable("OTEL_TRACES_EXPORTER").as_deref() != Some("none")
}

fn provider() -> Result<SdkTracerProvider> {
    let unusable = |error| {
        Error::invalid(format!("The OTEL_* settings cannot be used: {error}"))
            .next("Pawl exports by http/protobuf or http/json.")
    };
    let exporter = SpanExporter::builder().with_http().build().map_err(unusable)?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|it| it.contains("service.name="));
    let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("pawl") };
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build())
}
