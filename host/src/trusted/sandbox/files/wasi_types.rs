//! The system's types as WASI's, and back.

use std::io;

use rustix::fs::{FileType, Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::types::{
    Datetime, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};
use crate::trusted::sandbox::no_links;

pub fn error_code(error: &io::Error) -> ErrorCode {
    match Errno::from_io_error(error) {
        Some(Errno::ACCESS) => ErrorCode::Access,
        Some(Errno::BADF | Errno::STALE) => ErrorCode::BadDescriptor,
        Some(Errno::BUSY) => ErrorCode::Busy,
        Some(Errno::EXIST) => ErrorCode::Exist,
        Some(Errno::ILSEQ) => ErrorCode::IllegalByteSequence,
        Some(Errno::INVAL) => ErrorCode::Invalid,
        Some(Errno::ISDIR) => ErrorCode::IsDirectory,
        Some(Errno::LOOP) => ErrorCode::Loop,
        Some(Errno::NAMETOOLONG) => ErrorCode::NameTooLong,
        Some(Errno::NOENT) => ErrorCode::NoEntry,
        Some(Errno::NOTDIR) => ErrorCode::NotDirectory,
        Some(Errno::NOTEMPTY) => ErrorCode::NotEmpty,
        Some(Errno::NXIO) => ErrorCode::NoSuchDevice,
        Some(Errno::PERM) => ErrorCode::NotPermitted,
        Some(Errno::ROFS) => ErrorCode::ReadOnly,
        Some(Errno::TXTBSY) => ErrorCode::TextFileBusy,
        Some(Errno::XDEV) => ErrorCode::CrossDevice,
        _ => ErrorCode::Io,
    }
}

pub fn descriptor_type(kind: FileType) -> DescriptorType {
    match kind {
        FileType::RegularFile => DescriptorType::RegularFile,
        FileType::Directory => DescriptorType::Directory,
        FileType::Symlink => DescriptorType::SymbolicLink,
        _ => DescriptorType::Unknown,
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the widths differ between platforms"
)]
pub fn descriptor_stat(stat: &Stat) -> DescriptorStat {
    let time = |seconds: i64, nanoseconds: u32| {
        Some(Datetime {
            seconds: seconds.max(0) as u64,
            nanoseconds,
        })
    };
    DescriptorStat {
        type_: descriptor_type(no_links::kind(stat)),
        link_count: stat.st_nlink as u64,
        size: stat.st_size.unsigned_abs(),
        data_access_timestamp: time(stat.st_atime as i64, stat.st_atime_nsec as u32),
        data_modification_timestamp: time(stat.st_mtime as i64, stat.st_mtime_nsec as u32),
        status_change_timestamp: time(stat.st_ctime as i64, stat.st_ctime_nsec as u32),
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the widths differ between platforms"
)]
pub fn identity(stat: &Stat) -> MetadataHashValue {
    MetadataHashValue {
        lower: stat.st_ino ^ (stat.st_dev as u64).rotate_left(40),
        upper: 0,
    }
}

pub fn timestamps(accessed: NewTimestamp, modified: NewTimestamp) -> Timestamps {
    let time = |time| match time {
        NewTimestamp::NoChange => Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_OMIT,
        },
        NewTimestamp::Now => Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_NOW,
        },
        NewTimestamp::Timestamp(Datetime {
            seconds,
            nanoseconds,
        }) => Timespec {
            tv_sec: seconds.try_into().unwrap_or(i64::MAX),
            tv_nsec: nanoseconds.into(),
        },
    };
    Timestamps {
        last_access: time(accessed),
        last_modification: time(modified),
    }
}
