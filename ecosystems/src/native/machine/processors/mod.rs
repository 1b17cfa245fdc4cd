//! All that depends on a program's processor. Any machine can read the programs of either.

pub mod abi;
mod arm64;
pub mod code;
mod x86_64;

use self::code::Processor;
use super::image::Image;

pub fn of(image: &Image) -> &'static Processor {
    if image.abi.is_arm64 { &arm64::PROCESSOR } else { &x86_64::PROCESSOR }
}
