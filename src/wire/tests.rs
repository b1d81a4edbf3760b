use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use crossbeam_channel::Receiver;

use super::*;
use crate::job::BadData;

fn linked() -> (Link, Link, Receiver<Channel>) {
    let ((near_reader, far_writer), (far_reader, near_writer)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    let (near, _) = Link::new(near_reader, near_writer, Side::Driver);
    let (far, incoming) = Link::new(far_reader, far_writer, Side::Agent);
    (near, far, incoming)
}

fn read_all(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

#[test]
fn a_channel_that_nobody_reads_holds_up_no_other() {
    let (near, _far, incoming) = linked();
    let bulk: Vec<u8> = (0..5_000_000u32).map(|number| (number % 251) as u8).collect();
    let (mut stalled, sent) = (near.open().unwrap().outflow, bulk.clone());
    let writer = thread::spawn(move || stalled.write_all(&sent).map(|()| stalled.finish()));
    let late = incoming.recv().unwrap();

    send(&mut near.open().unwrap(), &"urgent").unwrap();
    assert_eq!(receive::<String>(&mut incoming.recv().unwrap()).unwrap(), "urgent");
    assert!(read_all(late).unwrap() == bulk);
    writer.join().unwrap().unwrap();
}

#[test]
fn only_a_finished_channel_ends_cleanly() {
    let (near, _far, incoming) = linked();
    near.open().unwrap().write_all(b"half").unwrap();
    assert!(read_all(incoming.recv().unwrap()).is_err());

    near.open().unwrap().outflow.conclude(Err(anyhow::Error::from(BadData("torn".into()))));
    let fault = Fault::from(read_all(incoming.recv().unwrap()).unwrap_err());
    assert_eq!(fault, Fault { kind: FaultKind::BadData, message: "torn".into() });

    let _open = near.open().unwrap();
    near.close();
    assert!(read_all(incoming.recv().unwrap()).is_err());
    assert!(incoming.recv().is_err());
}

#[test]
fn a_writer_learns_that_its_reader_has_gone() {
    let (near, _far, incoming) = linked();
    let mut channel = near.open().unwrap();
    drop(incoming.recv().unwrap());
    assert!(channel.write_all(&vec![0; 8 << 20]).is_err());
}

#[test]
fn a_message_past_the_limit_is_refused_unread() {
    let error = receive_within::<String>(&mut &[0xff, 0xff, 0xff, 0xff][..], 100).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);
}

fn echo_through_tls(client: &Secret, server: &Secret) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let socket = TcpStream::connect(listener.local_addr()?)?;
    let server = Tls::new(server).unwrap();
    thread::spawn(move || {
        let (mut reader, mut writer) = Tls::split(server.accept(listener.accept()?.0)?)?;
        send(&mut writer, &receive::<String>(&mut reader)?)
    });
    let mut stream = Tls::new(client).unwrap().connect(socket)?;
    send(&mut stream, &"long".repeat(100_000))?;
    receive(&mut stream)
}

#[test]
fn tls_needs_the_same_secret_at_both_ends() {
    let (ours, theirs) = (Secret::generate().unwrap(), Secret::generate().unwrap());
    assert_eq!(echo_through_tls(&ours, &ours).unwrap().len(), 400_000);
    assert!(echo_through_tls(&theirs, &ours).is_err());
}
