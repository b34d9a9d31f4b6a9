//! Downloads, from a hub of the tests' own on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use darboost_backbones::{Hub, ImportError, Pretrained};
use tempfile::TempDir;

use crate::folders::sharded;
use crate::{Tensors, assert_refused, assert_same, fixture, open};

const NAME: &str = "some/xls-r";
const SNAPSHOT: &str = "models--some--xls-r/snapshots/1a2b";

/// Answers each request with `respond(path)`. It gives its address, and the requests' headers.
fn serve(respond: impl Fn(&str) -> Vec<u8> + Send + 'static) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
            let response = respond(request.split(' ').nth(1).unwrap());
            // A test may have stopped listening, and a client may have hung up.
            _ = sender.send(request);
            _ = stream.write_all(&response);
        }
    });
    (endpoint, requests)
}

fn response(status: u16, header: &str, body: &[u8]) -> Vec<u8> {
    let length = body.len();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n");
    [head.as_bytes(), header.as_bytes(), b"\r\n", body].concat()
}

/// A hub that has the fixture as `NAME`.
fn model(path: &str) -> Vec<u8> {
    model_in(&fixture("xlsr"), path)
}

fn model_in(folder: &Path, path: &str) -> Vec<u8> {
    let file = path.strip_prefix("/some/xls-r/resolve/").and_then(|rest| rest.split_once('/'));
    match file.and_then(|(_, file)| fs::read(folder.join(file)).ok()) {
        Some(body) => response(200, "x-repo-commit: 1a2b\r\n", &body),
        None => response(404, "", b""),
    }
}

fn hub(endpoint: &str, cache: impl AsRef<Path>) -> Hub {
    let (cache, token) = (Some(cache.as_ref().to_owned()), Some("secret".to_owned()));
    Hub { endpoint: format!("{endpoint}/"), cache, token, offline: false }
}

fn fetch(hub: &Hub, name: &str) -> Result<Tensors, ImportError> {
    Pretrained::open_on(hub, "w2v-aasist", name)?.tensors()
}

fn expected() -> Tensors {
    open("w2v-aasist", fixture("xlsr")).unwrap().tensors().unwrap()
}

#[test]
fn each_file_is_fetched_once_from_one_commit_and_only_when_it_is_needed() {
    let ((endpoint, requests), cache) = (serve(model), TempDir::new().unwrap());
    let asked = || -> Vec<String> {
        let requests = requests.try_iter().inspect(|it| assert!(it.contains("Bearer secret")));
        requests
            .map(|it| it.split(" HTTP").next().unwrap().replace("/some/xls-r/resolve", ""))
            .collect()
    };
    let pretrained = Pretrained::open_on(&hub(&endpoint, &cache), "w2v-aasist", NAME).unwrap();
    assert_eq!(asked(), ["HEAD /main/config.json", "GET /1a2b/config.json"]);
    assert_same(&pretrained.tensors().unwrap(), &expected());
    assert_eq!(asked(), ["GET /1a2b/model.safetensors"]);
    assert_same(&fetch(&hub(&endpoint, &cache), NAME).unwrap(), &expected());
    assert_eq!(asked(), [""; 0]);
}

#[test]
fn the_older_file_is_the_fallback_and_is_then_cached_too() {
    let (endpoint, requests) = serve(|path| {
        model(
            &path
                .replace("model.safetensors", "none")
                .replace("pytorch_model.bin", "model.safetensors"),
        )
    });
    let cache = TempDir::new().unwrap();
    for n_requests in [4, 0] {
        assert_same(&fetch(&hub(&endpoint, &cache), NAME).unwrap(), &expected());
        assert_eq!(requests.try_iter().count(), n_requests);
    }
}

#[test]
fn shards_are_fetched_by_their_index() {
    let (folder, cache) = (sharded(), TempDir::new().unwrap());
    let (endpoint, requests) = serve(move |path| model_in(folder.path(), path));
    for n_requests in [7, 0] {
        assert_same(&fetch(&hub(&endpoint, &cache), NAME).unwrap(), &expected());
        assert_eq!(requests.try_iter().count(), n_requests);
    }
}

#[test]
fn a_renamed_model_is_followed() {
    let (endpoint, _) = serve(|path| match path.strip_prefix("/old/name") {
        Some(rest) => response(307, &format!("location: /{NAME}{rest}\r\n"), b""),
        None => model(path),
    });
    let cache = TempDir::new().unwrap();
    assert_same(&fetch(&hub(&endpoint, &cache), "old/name").unwrap(), &expected());
}

#[test]
fn the_host_of_the_files_does_not_see_the_token() {
    let (storage, requests) = serve(model);
    let storage = storage.replace("127.0.0.1", "localhost");
    let (endpoint, _) = serve(move |path| {
        response(302, &format!("x-repo-commit: 1a2b\r\nlocation: {storage}{path}\r\n"), b"")
    });
    let cache = TempDir::new().unwrap();
    assert_same(&fetch(&hub(&endpoint, &cache), NAME).unwrap(), &expected());
    assert_eq!(Vec::from_iter(requests.try_iter().map(|it| it.contains("secret"))), [false; 2]);
}

#[test]
fn a_broken_download_leaves_nothing_behind() {
    let (broken, _) = serve(|path| model(path).into_iter().take(10_000).collect());
    let cache = TempDir::new().unwrap();
    assert_refused(fetch(&hub(&broken, &cache), NAME), NAME, "/1a2b/model.safetensors: ");
    let files = fs::read_dir(cache.path().join(SNAPSHOT)).unwrap();
    assert_eq!(Vec::from_iter(files.map(|file| file.unwrap().file_name())), ["config.json"]);
    assert_same(&fetch(&hub(&serve(model).0, &cache), NAME).unwrap(), &expected());
}

#[test]
fn failures_give_the_model_and_the_cause() {
    let cases = [
        (response(404, "", b""), "no such model, or it has no config.json"),
        (response(401, "", b""), "set HF_TOKEN"),
        (response(503, "", b""), "503"),
        (response(200, "", b"<html>"), "does not answer as a Hugging Face hub"),
        (response(200, "x-repo-commit: ../..\r\n", b""), "does not answer as a Hugging Face hub"),
        (response(307, "location: /again\r\n", b""), "does not answer as a Hugging Face hub"),
        (Vec::new(), "/main/config.json: "),
    ];
    for (answer, cause) in cases {
        let ((endpoint, _), cache) = (serve(move |_| answer.clone()), TempDir::new().unwrap());
        assert_refused(fetch(&hub(&endpoint, &cache), NAME), NAME, cause);
        assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
    }
    let not_a_folder = fixture("views.checkpoint");
    assert_refused(fetch(&hub(&serve(model).0, &not_a_folder), NAME), not_a_folder, "cannot write");
}
