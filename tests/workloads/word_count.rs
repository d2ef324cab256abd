// SPDX-License-Identifier: GPL-2.0-or-later
//! Counts words, which links in a good part of Rust's standard library.
use std::collections::BTreeMap;
use std::io::BufRead;

fn main() {
    let counter = std::thread::spawn(|| {
        let mut counts = BTreeMap::new();
        for line in std::io::stdin().lock().lines().flatten() {
            for word in line.split_whitespace() {
                *counts.entry(word.to_lowercase()).or_insert(0u64) += 1;
            }
        }
        counts
    });
    let mut counts: Vec<_> = counter.join().unwrap().into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    println!("{counts:#?}");
}
