//! Decodes a reply's body by its bytes, since a proxy may have changed its `Content-Type`.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;

use crate::sse::{self, Item};

const MESSAGE_LIMIT: usize = 20 << 20;
const BODY_LIMIT: usize = 128 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    #[default]
    Empty,
    Json,
    Events,
    Other,
}

/// Where decoded bytes go. Its limits apply after decompression.
pub(crate) struct DecodedBody {
    pub(crate) shape: Shape,
    /// The body, unless it is a stream of events.
    pub(crate) text: Vec<u8>,
    /// Items that the caller has not taken yet.
    pub(crate) items: Vec<Item>,
    reader: sse::Reader,
    length: usize,
}

impl Write for DecodedBody {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let too_large = || io::Error::from(io::ErrorKind::FileTooLarge);
        self.length += bytes.len();
        if self.length > BODY_LIMIT || self.text.len() > MESSAGE_LIMIT {
            return Err(too_large());
        }
        if self.shape == Shape::Empty {
            self.shape = match bytes.trim_ascii_start().first() {
                None => Shape::Empty,
                Some(b'{' | b'[') => Shape::Json,
                Some(_) => Shape::Other,
            };
        }
        if self.shape != Shape::Json {
            let fed = self.reader.feed(bytes, |item| self.items.push(item));
            fed.map_err(|_| too_large())?;
        }
        if !self.items.is_empty() {
            self.shape = Shape::Events;
        }
        if self.shape != Shape::Events {
            self.text.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) enum BodyDecoder {
    Plain(DecodedBody),
    Gzip(Box<MultiGzDecoder<DecodedBody>>),
}

impl BodyDecoder {
    /// `None` for an encoding that was not offered.
    pub(crate) fn new(encoding: Option<&str>) -> Option<Self> {
        let content = DecodedBody {
            shape: Shape::Empty,
            text: Vec::new(),
            items: Vec::new(),
            reader: sse::Reader::new(MESSAGE_LIMIT),
            length: 0,
        };
        match encoding {
            None => Some(Self::Plain(content)),
            Some("gzip" | "x-gzip") => Some(Self::Gzip(MultiGzDecoder::new(content).into())),
            Some(_) => None,
        }
    }

    /// Decodes as much as a client could from what has arrived.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(content) => content.write_all(bytes),
            Self::Gzip(decoder) => decoder.write_all(bytes).and_then(|()| decoder.flush()),
        }
    }

    pub(crate) fn content(&mut self) -> &mut DecodedBody {
        match self {
            Self::Plain(content) => content,
            Self::Gzip(decoder) => decoder.get_mut(),
        }
    }
}
