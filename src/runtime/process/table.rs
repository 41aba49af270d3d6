//! The machine's processes, from `/proc`. Where there is none, the table is empty.

pub struct Entry {
    pub id: i32,
    pub parent: i32,
    pub session: i32,
    /// Its own and that of the children which it has reaped.
    pub cpu_ticks: u64,
    pub resident_pages: u64,
}

pub fn processes() -> impl Iterator<Item = Entry> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name may itself hold spaces and brackets. These are the fields after it, from the state on.
        let fields: Vec<_> =
            str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace().collect();
        Some(Entry {
            id,
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            cpu_ticks: fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum(),
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    })
}
