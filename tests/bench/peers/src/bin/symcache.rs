//! Has Sentry's `symbolic` convert a debug file to a symcache.
//!
//! Usage: symcache DEBUG_FILE SYMCACHE.

use std::io::{BufWriter, Write};

use symbolic::common::ByteView;
use symbolic::debuginfo::Object;
use symbolic::symcache::SymCacheConverter;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let bytes = ByteView::open(&args[1])?;
    let object = Object::parse(&bytes)?;
    let mut converter = SymCacheConverter::new();
    converter.process_object(&object)?;
    let mut out = BufWriter::new(std::fs::File::create(&args[2])?);
    converter.serialize(&mut out)?;
    Ok(out.flush()?)
}
