//! Uploads and downloads, whole and broken.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use super::Web;
use crate::client::{connect, damage, small_blocks};
use crate::harness::{Cluster, random_bytes, wait_until};

/// More than the server holds of an append in memory.
const LONG: usize = 9 << 20;

/// Sends the head of a request by hand.
fn begin(cluster: &Cluster, line: &str, headers: &str) -> TcpStream {
    let (mut socket, (method, url)) =
        (TcpStream::connect(&cluster.namenode.address).unwrap(), line.split_once(' ').unwrap());
    write!(socket, "{method} /webhdfs/v1{url} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n").unwrap();
    socket
}

fn status_line(socket: &TcpStream) -> String {
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

#[test]
fn a_file_is_created_appended_to_and_read_in_ranges() {
    let cluster = Cluster::with(1, &[]);
    let (web, fs, data) = (Web::new(&cluster), connect(&cluster, &[]), random_bytes(1, LONG + 2000));
    let created = web.upload("PUT /d/f?op=CREATE&blocksize=4194304&replication=1&permission=640", &data[..700]);
    assert_eq!((created.status, created.header("location")), (201, &*format!("{}/d/f", cluster.url())));
    let location = web.ok("POST /d/f?op=APPEND&noredirect=true")["Location"].clone();
    for piece in [&data[700..1000], &[], &data[1000..LONG], &data[LONG..]] {
        assert_eq!(web.try_send(&format!("POST {}", location.as_str().unwrap()), piece).unwrap().status, 200);
    }
    let files = fs.list("/d").unwrap();
    assert_eq!((files.len(), files[0].block_size, files[0].replication, files[0].permission), (1, 4 << 20, 1, 0o640));

    assert!(web.send("GET /d/f?op=OPEN").body == data);
    for (offset, len) in [(0, 0), (1, 1), (900, 5 << 20), (LONG, 1 << 30), (data.len(), 1)] {
        let reply = web.send(&format!("GET /d/f?op=OPEN&offset={offset}&length={len}"));
        assert!(reply.status == 200 && reply.body == data[offset..data.len().min(offset + len)], "{len} at {offset}");
    }
    web.send("GET /d/f?op=OPEN&offset=99999999").is_refusal(403, "IOException", "out of the range");
    web.upload("PUT /d/f?op=CREATE", &data).is_refusal(403, "FileAlreadyExistsException", "/d/f");
    web.upload("PUT /x/f?op=CREATE&createparent=false", b"").is_refusal(404, "FileNotFoundException", "/x");
    assert_eq!(web.upload("PUT /d/f?op=CREATE&overwrite=true", b"new").status, 201);
    assert_eq!(fs.read("/d/f").unwrap(), b"new");
}

#[test]
fn odd_names_survive_both_steps() {
    let cluster = small_blocks(1);
    let (web, fs) = (Web::new(&cluster), connect(&cluster, &[]));
    let longest = "n".repeat(255);
    for (sent, name) in [
        ("a%20b", "a b"),
        ("a%2520b%25", "a%20b%"),
        ("a+b;c=d&e", "a+b;c=d&e"),
        ("%23%3F%0D%0A%22", "#?\r\n\""),
        ("%E6%95%B0%E6%8D%AE", "数据"),
        ("CREATE", "CREATE"),
        (&longest, &longest),
    ] {
        assert_eq!(web.upload(&format!("PUT /{sent}?op=CREATE"), sent.as_bytes()).status, 201, "{name}");
        assert_eq!(web.send(&format!("GET /{sent}?op=OPEN")).body, sent.as_bytes());
        assert_eq!(web.ok("GET /?op=LISTSTATUS")["FileStatuses"]["FileStatus"][0]["pathSuffix"], name);
        assert_eq!(fs.delete(&format!("/{name}"), false), Ok(true));
    }
}

#[test]
fn a_broken_upload_changes_nothing() {
    let cluster = Cluster::with(1, &[]);
    let (web, fs, data) = (Web::new(&cluster), connect(&cluster, &[]), vec![7; LONG]);
    fs.write("/f", b"old").unwrap();
    for (line, len) in [
        ("PUT /new?op=CREATE", 1000),
        ("PUT /f?op=CREATE&overwrite=true", LONG),
        ("POST /f?op=APPEND", 1000),
        ("POST /f?op=APPEND", LONG),
    ] {
        let framings = [format!("Content-Length: {}", len + 1), "Transfer-Encoding: chunked".to_owned()];
        for (framing, chunk_head) in framings.into_iter().zip([String::new(), format!("{len:x}\r\n")]) {
            let mut socket = begin(&cluster, &format!("{line}&data=true"), &framing);
            socket.write_all(&[chunk_head.as_bytes(), &data[..len]].concat()).unwrap();
            socket.shutdown(Shutdown::Write).unwrap();
            let mut reply = String::new();
            socket.read_to_string(&mut reply).unwrap();
            assert!(!reply.starts_with("HTTP/1.1 2"), "{reply}");
            wait_until("the hidden file to go", || fs.list("/").unwrap().len() == 1);
            assert_eq!(fs.read("/f").unwrap(), b"old", "{line}, {framing}");
        }
    }
    assert_eq!(web.upload("POST /f?op=APPEND", b"er").status, 200);
    assert_eq!(fs.read("/f").unwrap(), b"older");
}

#[test]
fn the_first_step_asks_for_no_body_but_puts_up_with_one() {
    let cluster = small_blocks(0);
    let waiting = begin(&cluster, "PUT /f?op=CREATE", "Expect: 100-continue\r\nContent-Length: 5");
    assert_eq!(status_line(&waiting), "HTTP/1.1 307 Temporary Redirect");
    let mut eager = begin(&cluster, "PUT /f?op=CREATE", &format!("Content-Length: {LONG}"));
    eager.write_all(&vec![0; LONG]).unwrap();
    assert_eq!(status_line(&eager), "HTTP/1.1 307 Temporary Redirect");
}

#[test]
fn a_stored_page_is_only_ever_a_download() {
    let cluster = small_blocks(1);
    connect(&cluster, &[]).write("/page.html", b"<html><script>alert(1)</script>").unwrap();
    let reply = Web::new(&cluster).send("GET /page.html?op=OPEN");
    let headers = ["content-type", "content-disposition", "x-content-type-options"].map(|name| reply.header(name));
    assert_eq!(headers, ["application/octet-stream", "attachment", "nosniff"]);
    assert!(reply.header("content-security-policy").starts_with("sandbox"));
}

#[test]
fn a_download_of_damaged_data_fails_instead_of_ending_early() {
    let mut cluster = small_blocks(1);
    let (web, data, node) = (Web::new(&cluster), random_bytes(2, 200_000), cluster.datanodes[0].address.clone());
    connect(&cluster, &[]).write("/f", &data).unwrap();
    damage(&mut cluster, node, &data[150_000..][..32]);
    assert!(web.try_send("GET /f?op=OPEN", b"").is_err());
    web.send("GET /f?op=OPEN&offset=150000").is_refusal(403, "ChecksumException", "/f");
}
