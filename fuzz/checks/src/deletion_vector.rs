//! Deletion vectors: the bitmaps alone, which get a true length and checksum around them.

use sastrugi_spec::puffin::DeletionVector;

use crate::Target;

/// A vector survives being encoded again, and its runs, counts, members and set operations agree.
pub const TARGET: Target = Target { name: "deletion_vector", check, seeds };

const MAGIC: &[u8] = &[0xD1, 0xD3, 0x39, 0x64];

fn check(input: &[u8]) -> Option<()> {
    _ = DeletionVector::decode(input);
    let body = [MAGIC, input].concat();
    let blob = [&(body.len() as u32).to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat();
    let vector = DeletionVector::decode(&blob).ok()?;
    assert!(DeletionVector::decode(&vector.encode().unwrap()).unwrap() == vector);

    let runs = Vec::from_iter(vector.runs());
    assert!(runs.array_windows().all(|[first, next]| first.end < next.start));
    assert_eq!(runs.iter().map(|run| run.end - run.start).sum::<u64>(), vector.len());
    assert_eq!((vector.last(), vector.is_empty()), (runs.last().map(|run| run.end - 1), runs.is_empty()));
    assert!(vector.iter().take(100).eq(runs.iter().cloned().flatten().take(100)));

    let some = Vec::from_iter(runs.iter().step_by(runs.len() / 8 + 1));
    for run in &some {
        assert!(vector.contains(run.start) && vector.contains(run.end - 1) && !vector.contains(run.end));
        let window = run.start.midpoint(run.end)..run.end + 70_000;
        let cut = runs.iter().map(|run| run.start.max(window.start)..run.end.min(window.end));
        let cut = Vec::from_iter(cut.filter(|run| !run.is_empty()));
        assert_eq!(Vec::from_iter(vector.runs_in(window.clone())), cut);
        assert_eq!(vector.len_in(window), cut.iter().map(|run| run.end - run.start).sum::<u64>());
    }

    let starts = DeletionVector::from_iter(some.iter().map(|run| run.start));
    let mut rest = vector.without(&starts);
    assert_eq!((rest.len() + starts.len(), rest.is_empty()), (vector.len(), rest.last().is_none()));
    assert!(DeletionVector::decode(&rest.encode().unwrap()).unwrap() == rest);
    rest.union_with(&starts);
    assert_eq!(Vec::from_iter(rest.runs()), runs);
    Some(())
}

fn seeds() -> Vec<Vec<u8>> {
    let vectors = [
        DeletionVector::new(),
        DeletionVector::from_iter([1, 7, 70_000, 1 << 40, i64::MAX as u64]),
        (10..200).chain(65_500..65_600).chain((1 << 32) - 50..(1 << 32) + 50).chain([200_000, 300_000]).collect(),
        (0..10_000).step_by(2).collect(),
    ];
    let bitmaps = |blob: Vec<u8>| blob[8..blob.len() - 4].to_vec();
    vectors.iter().map(|vector| bitmaps(vector.encode().unwrap())).collect()
}
