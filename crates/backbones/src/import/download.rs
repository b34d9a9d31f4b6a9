//! Fetching a model's files into the cache.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::hub::{CachedModel, as_commit, owned};
use crate::{Hub, HubFault};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a server may be silent. A mirror may first have to fetch the file itself.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_RENAMES: usize = 5;

/// Downloads the first of `candidates` that the model has. All of a model's files come from one
/// commit, so that its settings and its weights belong together.
pub(super) fn download(
    hub: &Hub,
    name: &str,
    model: &CachedModel,
    candidates: &[&str],
) -> Result<PathBuf, HubFault> {
    let client = Client::new(hub);
    for file in candidates {
        let route = |revision: &str| format!("/{name}/resolve/{revision}/{file}");
        let commit = match model.commit() {
            Some(commit) => commit,
            None => {
                let Some(commit) = client.commit_of(route("main"))? else { continue };
                save(&model.commit_file(), commit.as_bytes(), "")?;
                commit
            }
        };
        let url = client.url(&route(&commit));
        if let Some(response) = client.send(client.agent.get(&url), &url)? {
            let path = model.snapshot(&commit).join(file);
            save(&path, response.into_body().into_reader(), &url)?;
            return Ok(path);
        }
    }
    Err(HubFault::NotFound(owned(candidates)))
}

struct Client<'a> {
    hub: &'a Hub,
    agent: Agent,
}

impl<'a> Client<'a> {
    fn new(hub: &'a Hub) -> Self {
        #[expect(deprecated, reason = "the other provider, aws-lc, takes minutes to compile")]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("darboost/", env!("CARGO_PKG_VERSION")))
            // Large files are on another host, which must not see the token.
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(READ_TIMEOUT));
        Self { hub, agent: config.build().into() }
    }

    fn url(&self, route: &str) -> String {
        format!("{}{route}", self.hub.endpoint.trim_end_matches('/'))
    }

    /// The commit that a file would be served from, if the file exists.
    fn commit_of(&self, route: String) -> Result<Option<String>, HubFault> {
        let mut url = self.url(&route);
        for _ in 0..MAX_RENAMES {
            // The header is on the hub's own answer, and not on that of the host it points to.
            let request = self.agent.head(&url).config().max_redirects(0).build();
            let Some(response) = self.send(request, &url)? else { return Ok(None) };
            let header = |name| response.headers().get(name)?.to_str().ok();
            if let Some(commit) = header("x-repo-commit").and_then(as_commit) {
                return Ok(Some(commit));
            }
            // A model that has been renamed points to its new name.
            match header("location").filter(|location| location.starts_with('/')) {
                Some(route) => url = self.url(route),
                None => break,
            }
        }
        Err(transfer(&url, "the server does not answer as a Hugging Face hub does"))
    }

    /// The response, or `None` if there is no such file.
    fn send(
        &self,
        mut request: RequestBuilder<WithoutBody>,
        url: &str,
    ) -> Result<Option<Response<Body>>, HubFault> {
        if let Some(token) = &self.hub.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        match request.call() {
            Ok(response) => Ok(Some(response)),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => Err(HubFault::Refused(status)),
            Err(cause) => Err(transfer(url, cause)),
        }
    }
}

/// Writes under a temporary name and renames, so that the cache never has part of a file, also
/// when several processes fetch the same one.
fn save(path: &Path, mut content: impl Read, url: &str) -> Result<(), HubFault> {
    let unwritable = |cause: io::Error| HubFault::Cache { path: path.to_owned(), cause };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(unwritable)?;
    // tempfile's own files are private to their owner, and a cache may be shared.
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    let mut file = file.map_err(unwritable)?;
    // `io::copy` would not tell a full disk from a broken connection.
    let mut buffer = vec![0; 1 << 16];
    while let n_bytes @ 1.. = content.read(&mut buffer).map_err(|cause| transfer(url, cause))? {
        file.write_all(&buffer[..n_bytes]).map_err(unwritable)?;
    }
    file.as_file().sync_all().map_err(unwritable)?;
    file.persist(path).map_err(|error| unwritable(error.error))?;
    Ok(())
}

fn transfer(url: &str, cause: impl ToString) -> HubFault {
    HubFault::Transfer { url: url.to_owned(), cause: cause.to_string() }
}
