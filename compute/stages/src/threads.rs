//! Work on several items at once.

/// Works on both of two items on rayon's threads, which must not call a GPU.
pub(crate) fn map_pair<T: Send, R: Send>([first, second]: [T; 2], work: impl Fn(T) -> R + Sync) -> [R; 2] {
    rayon::join(|| work(first), || work(second)).into()
}

/// Runs many short parallel loops from one of rayon's threads, which spares each the handover to the pool and back.
pub(crate) fn in_pool<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| work())
}

/// Gives each item a thread of its own, for at most `at_once` items at a time, and keeps the results in order. Rayon's
/// threads cannot serve, as they must not wait for a device.
pub fn map_on_threads<T: Sync, R: Send>(items: &[T], at_once: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let of_group = |group: &[T]| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = group.iter().map(|item| scope.spawn(|| work(item))).collect();
            let join =
                |it: std::thread::ScopedJoinHandle<R>| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it));
            threads.into_iter().map(join).collect::<Vec<_>>()
        })
    };
    items.chunks(at_once).flat_map(of_group).collect()
}
