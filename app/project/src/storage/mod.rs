//! Reading and writing files so that neither a kill nor a power cut leaves one that is taken for whole and is not.

mod backup;
mod files;
mod integrity;
mod links;

pub(crate) use backup::{backup_of, read_backed_up, refresh_backup, write_backed_up};
pub(crate) use files::write_noisy_png;
pub use files::{
    copy_durably, files_under, read_json, remove_if_present, sync_file, sync_folder, sync_tree, write_durably,
    write_json, write_png, write_text,
};
pub use integrity::{has_whole_images, is_whole, is_whole_noise};
pub(crate) use integrity::{sample_digest, star_is_whole};
pub(crate) use links::hard_link_or_copy;
pub use links::link;
