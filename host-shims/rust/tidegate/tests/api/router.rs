use crate::{Config, OTHER, assert_fails, assert_refuses_nul};
use tidegate::{BackendState, ErrorKind, Release, Routing, Ticket};

fn web(default: &str) -> String {
    format!(
        r#"routers = {{ web = {{
            backends = {{ old = {{}}; new = {{}}; late = {{ initial = "connecting"; }}; }};
            rules = (
                {{ equals = {{ tenant = "banned"; }}; reject = "go away"; }},
                {{ equals = {{ tenant = "early"; }}; to = "late"; }},
                {{ split = {{ old = 1; new = 1; }}; by = "user"; }}
            );
            default = "{default}";
        }}; }};"#
    )
}

#[test]
fn a_caller_agrees_with_routing_by_name_on_any_bytes() {
    let config = Config::new(&web("old"));
    let router = config.open().router("web").unwrap();
    let backends = ["new", "old"];
    let mut caller = router.caller(["user"], &backends).unwrap();
    let (mut seed, mut counts) = (1_u64, [0; 2]);
    for length in (1..=8).cycle().take(2000) {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let user = [&[0], &seed.to_be_bytes()[..length]].concat();
        let index = caller.route([&user]).unwrap().backend_index().unwrap();
        let by_name = router.route(&[("user", &user)], Ticket::default()).unwrap();
        assert_eq!((by_name.backend().unwrap(), by_name.rule()), (backends[index].into(), Some(3)));
        counts[index] += 1;
    }
    assert!(counts.iter().all(|&count| count > 800), "{counts:?}");
    assert_eq!(router.backends().unwrap().iter().map(|it| it.sent).sum::<u64>(), 4000);
}

#[test]
fn a_caller_follows_reloads_and_a_pin_does_not() {
    let config = Config::new(&web("old"));
    let library = config.open();
    let router = library.router("web").unwrap();
    let mut caller = router.caller(["tenant"], &["old", "new"]).unwrap();
    let pinned = Ticket { pin: Some("txn"), ..Ticket::default() };
    assert_eq!(caller.route(["banned"]).unwrap().reason().unwrap(), "go away");
    assert_eq!(caller.route_ticket([""], pinned).unwrap().backend_index(), Some(0));

    library.reload_from(&web("new")).unwrap();
    assert_eq!(caller.route([""]).unwrap().backend_index(), Some(1));
    assert_eq!(caller.route_ticket([""], pinned).unwrap().backend_index(), Some(0));
    assert_eq!((router.unpin("txn"), router.unpin("txn")), (Ok(true), Ok(false)));
    assert_eq!(caller.route_ticket([""], pinned).unwrap().backend_index(), Some(1));

    assert_refuses_nul(caller.route_ticket([""], Ticket { id: Some("\0"), pin: None }));
    assert_refuses_nul(router.caller(["a\0"], &[]));
    assert_refuses_nul(router.unpin("\0"));
    library.reload_from(OTHER).unwrap();
    drop((library, router));
    assert_fails(caller.route([""]), ErrorKind::NotFound, "web");
}

#[test]
fn held_requests_come_back_once_even_with_an_error() {
    let config = Config::new(&web("old"));
    let library = config.open();
    let router = library.router("web").unwrap();
    let hold = |id| {
        let route = router.route(&[("tenant", "early")], Ticket { id: Some(id), pin: None });
        assert_eq!(route.unwrap().routing(), Routing::Queue);
    };
    ["a", "b", "c"].into_iter().for_each(hold);
    assert_eq!(router.withdraw("b"), Ok(true));
    let mut back = Vec::new();
    router.set_backend("late", BackendState::Ready, |it| back.push((it.id, it.release))).unwrap();
    router.set_backend("late", BackendState::Connecting, |it| panic!("{it:?}")).unwrap();
    hold("d");
    library.reload_from(OTHER).unwrap();
    assert_fails(router.sweep(|it| back.push((it.id, it.release))), ErrorKind::NotFound, "web");
    let expected = [("a", Release::Send), ("c", Release::Send), ("d", Release::Failed)];
    assert_eq!(back, expected.map(|(id, release)| (id.to_owned(), release)));
}

#[test]
fn each_route_comes_from_one_generation_while_another_thread_reloads() {
    let config = Config::new(&web("old"));
    let library = config.open();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            let mut caller = library.router("web").unwrap().caller([], &["new", "old"]).unwrap();
            scope.spawn(move || {
                while let route = caller.route([""; 0]).unwrap()
                    && route.generation() < 20
                {
                    assert_eq!(route.backend_index(), Some(route.generation() as usize % 2));
                }
            });
        }
        for default in ["new", "old"].repeat(10) {
            library.reload_from(&web(default)).unwrap();
        }
    });
}

#[test]
fn no_write_to_a_route_can_straddle_two_pages() {
    assert_eq!(align_of::<tidegate::Route>() % 16, 0);
}
