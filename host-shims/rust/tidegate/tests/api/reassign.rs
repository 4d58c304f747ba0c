use crate::{Config, assert_fails};
use tidegate::{ErrorKind, Partition, Reassignment, Storage};

#[test]
fn a_replica_joins_at_the_seal_and_the_old_one_leaves() {
    let config = Config::new(r#"gates = { moves = { kind = "reassign"; }; };"#);
    let gate = config.open().reassign_gate("moves").unwrap();
    let before = Partition {
        storage: Storage::Switched,
        seal: Some(100),
        leader: Some(0),
        replicas: vec![0, 1],
        isr: vec![0, 1],
        ..Partition::default()
    };
    let staged = gate.apply(&before, Reassignment::Start(&[0, 2])).unwrap();
    assert_eq!((&staged.adding[..], &staged.removing[..]), (&[2][..], &[1][..]));
    let at = |offset| gate.apply(&staged, Reassignment::Progress { replica: 2, offset }).unwrap();
    assert_eq!(at(99).adding, [2]);
    assert_eq!((at(100).replicas, at(100).isr), (vec![0, 2], vec![0, 2]));
    assert_eq!(gate.apply(&staged, Reassignment::Cancel).unwrap().replicas, [0, 1]);
    let shrunk = gate.apply(&before, Reassignment::Isr { isr: &[1], unclean: &[] }).unwrap();
    assert_eq!(shrunk.leader, Some(1));

    let too_many = Vec::from_iter(0..65);
    assert_fails(gate.apply(&before, Reassignment::Start(&too_many)), ErrorKind::TooLarge, "64");
    assert_eq!(
        gate.apply(&staged, Reassignment::Start(&[5])).unwrap_err().kind(),
        ErrorKind::Conflict
    );
}
