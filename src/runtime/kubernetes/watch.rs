//! Watches the cluster's objects, so that reads never ask it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ListParams;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};

use super::cluster::Kind;
use super::describe::{self, Controller, Surroundings};
use super::pods;
use crate::model::error::{Error, Result};
use crate::model::found::Found;
use crate::runtime::contract::{Facts, Observation, unreachable};

/// A network that drops packets ends no watch by itself.
const HEARTBEAT: Duration = Duration::from_secs(3);
/// The cluster's own parts are nobody's services.
const NOT_SYSTEM: &str =
    "metadata.namespace!=kube-system,metadata.namespace!=kube-public,metadata.namespace!=kube-node-lease";

enum News {
    /// One kind has been listed whole.
    Listed,
    /// Something that workloads are described from, beside themselves, has changed.
    Surroundings,
    Other,
}

struct Watch {
    facts: Arc<Facts>,
    pods: Store<Pod>,
    complaints: Store<Event>,
    deployments: Store<Deployment>,
    stateful_sets: Store<StatefulSet>,
    daemon_sets: Store<DaemonSet>,
    around: Surroundings,
    /// By the object's uid and resource version.
    found: HashMap<(String, String), Arc<Found>>,
}

struct Watchers {
    client: Client,
    streams: Vec<BoxStream<'static, Result<News>>>,
}

pub async fn observe(client: Client) -> Result<BoxStream<'static, Result<Observation>>> {
    let version =
        tokio::time::timeout(2 * HEARTBEAT, client.apiserver_version()).await.map_err(unreachable)??.git_version;
    let mut all = Watchers { client: client.clone(), streams: Vec::new() };
    let mut watch = Watch {
        facts: Arc::new(Facts { version: Some(version), ..Facts::default() }),
        pods: all.add("", false),
        deployments: all.add("", false),
        stateful_sets: all.add("", false),
        daemon_sets: all.add("", false),
        complaints: all.add_if_allowed(",reason=Unhealthy", false).await?,
        around: Surroundings {
            secrets: all.add(",type!=helm.sh/release.v1", true),
            services: all.add_if_allowed("", true).await?,
            ingresses: all.add_if_allowed("", true).await?,
        },
        found: HashMap::new(),
    };
    let mut unlisted = all.streams.len();
    all.streams.push(until_silent(client).map(Err).into_stream().boxed());
    let mut news = stream::select_all(all.streams);
    while unlisted > 0 {
        unlisted -= usize::from(matches!(news.next().await.transpose()?, Some(News::Listed)));
    }
    let first = watch.observation();
    let rest = news.ready_chunks(4096).map(move |batch| {
        for news in batch {
            if !matches!(news?, News::Other) {
                watch.found.clear();
            }
        }
        Ok(watch.observation())
    });
    Ok(stream::iter([Ok(first)]).chain(rest).boxed())
}

async fn until_silent(client: Client) -> Error {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        match tokio::time::timeout(2 * HEARTBEAT, client.apiserver_version()).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => return error.into(),
            Err(late) => return unreachable(late),
        }
    }
}

impl Watchers {
    fn add<K: Kind>(&mut self, fields: &str, surrounds: bool) -> Store<K> {
        let (store, writer) = reflector::store();
        let events = watcher(
            Api::<K>::all(self.client.clone()),
            watcher::Config::default().fields(&format!("{NOT_SYSTEM}{fields}")),
        );
        let news =
            events.modify(|object| object.meta_mut().managed_fields = None).reflect(writer).map(
                move |event| match event {
                    Ok(watcher::Event::InitDone) => Ok(News::Listed),
                    Ok(_) if surrounds => Ok(News::Surroundings),
                    // The watch has fallen too far behind, and the watcher lists again by itself.
                    Ok(_) | Err(watcher::Error::WatchError(_)) => Ok(News::Other),
                    Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                        Err(error.into())
                    }
                    Err(_) => Err(unreachable(format_args!("the watch of {} broke off", K::plural(&())))),
                },
            );
        self.streams.push(news.boxed());
        store
    }

    /// For kinds that only add detail. Secrets are not among them: without those, logs could not be redacted.
    async fn add_if_allowed<K: Kind>(&mut self, fields: &str, surrounds: bool) -> Result<Store<K>> {
        match Api::<K>::all(self.client.clone()).list_metadata(&ListParams::default().limit(1)).await {
            Err(kube::Error::Api(status)) if status.is_forbidden() => Ok(reflector::store().0),
            listed => listed.map(|_| self.add(fields, surrounds)).map_err(Error::from),
        }
    }
}

impl Watch {
    fn observation(&mut self) -> Observation {
        let (deployments, stateful_sets, daemon_sets) =
            (self.deployments.state(), self.stateful_sets.state(), self.daemon_sets.state());
        let controller = |kind, metadata, template, replicas| Controller { kind, metadata, template, replicas };
        let deployments = deployments.iter().filter_map(|it| {
            it.spec.as_ref().map(|spec| controller("Deployment", &it.metadata, &spec.template, spec.replicas))
        });
        let sets = stateful_sets.iter().filter_map(|it| {
            it.spec.as_ref().map(|spec| controller("StatefulSet", &it.metadata, &spec.template, spec.replicas))
        });
        let daemons = daemon_sets.iter().filter_map(|it| {
            it.spec.as_ref().map(|spec| {
                controller(
                    "DaemonSet",
                    &it.metadata,
                    &spec.template,
                    it.status.as_ref().map(|status| status.desired_number_scheduled),
                )
            })
        });
        let mut before = std::mem::take(&mut self.found);
        for controller in deployments.chain(sets).chain(daemons) {
            let version = (
                controller.metadata.uid.clone().unwrap_or_default(),
                controller.metadata.resource_version.clone().unwrap_or_default(),
            );
            let found = before.remove(&version).or_else(|| describe::found(&controller, &self.around).map(Arc::new));
            self.found.extend(found.map(|found| (version, found)));
        }
        let mut found: Vec<_> = self.found.values().cloned().collect();
        found.sort_by(|a, b| a.owner.cmp(&b.owner));

        let mut events = self.complaints.state();
        events.sort_by_key(|event| event.last_timestamp.as_ref().map(|time| time.0));
        let complaints: HashMap<_, _> =
            events.iter().map(|event| (&event.involved_object.uid, event.message.as_deref())).collect();
        let instance = |pod: &Arc<Pod>| {
            Some((pods::owner(pod)?, pods::instance(pod, complaints.get(&pod.metadata.uid).copied().flatten())))
        };
        Observation::All {
            instances: self.pods.state().iter().filter_map(instance).collect(),
            found,
            facts: self.facts.clone(),
        }
    }
}
