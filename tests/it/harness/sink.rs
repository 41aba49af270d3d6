//! An HTTP server that keeps the JSON posted to it: a webhook's receiver, or a trace collector.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Value;

pub struct Sink {
    pub url: String,
    received: Arc<Mutex<Vec<Value>>>,
}

impl Sink {
    pub async fn start() -> Self {
        let (listener, received) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<Value>>>::default());
        let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), received.clone());
        let keep = async move |axum::Json(body): axum::Json<Value>| {
            kept.lock().push(body);
            axum::Json(serde_json::json!({}))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(keep)).into_future());
        Self { url, received }
    }

    pub fn received(&self) -> Vec<Value> {
        self.received.lock().clone()
    }
}
