//! Decompressing on a thread of its own, for a file that only one task can read.
//!
//! The thread owns the decoder. Full buffers travel to the reader, and emptied ones come back.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

const BUFFER_BYTES: usize = 256 << 10;
const BUFFERS: usize = 4;

/// The thread starts after this much, which a small file or a look at a header does not reach.
const DIRECT_BYTES: usize = 2 << 20;

type Decoder = Box<dyn Read + Send>;

/// Reads what a decoder gives.
pub(super) struct ReadAhead(State);

enum State {
    Direct {
        decoder: Decoder,
        delivered: usize,
    },
    Threaded {
        current: Cursor<Vec<u8>>,
        full: Receiver<io::Result<Vec<u8>>>,
        empty: Sender<Vec<u8>>,
    },
    Ended,
}

impl ReadAhead {
    pub(super) fn new(decoder: Decoder) -> Self {
        Self(State::Direct { decoder, delivered: 0 })
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            State::Direct { decoder, delivered } => {
                let count = decoder.read(buffer)?;
                *delivered += count;
                if *delivered >= DIRECT_BYTES {
                    self.0 = start(std::mem::replace(decoder, Box::new(io::empty())))?;
                }
                Ok(count)
            }
            State::Threaded { current, full, empty } => {
                if current.fill_buf()?.is_empty() {
                    let next =
                        full.recv().map_err(|_| io::Error::other("the decoder stopped"))??;
                    if next.is_empty() {
                        self.0 = State::Ended;
                        return Ok(0);
                    }
                    // The thread is gone once it has sent its last buffer.
                    let _ = empty.send(std::mem::replace(current, Cursor::new(next)).into_inner());
                }
                current.read(buffer)
            }
            State::Ended => Ok(0),
        }
    }
}

/// The thread ends after an error or an empty buffer, or when the reader is dropped.
fn start(mut decoder: Decoder) -> io::Result<State> {
    let ((empty, emptied), (filled, full)) = (channel(), channel());
    thread::Builder::new().name("decoder".into()).spawn(move || {
        for mut buffer in std::iter::repeat_n(Vec::new(), BUFFERS - 1).chain(emptied) {
            buffer.resize(BUFFER_BYTES, 0);
            let read = decoder.read(&mut buffer).inspect(|&count| buffer.truncate(count));
            let is_last = !matches!(read, Ok(1..));
            if filled.send(read.map(|_| buffer)).is_err() || is_last {
                break;
            }
        }
    })?;
    Ok(State::Threaded { current: Cursor::default(), full, empty })
}
