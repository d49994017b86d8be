//! Components that arrive without `pack add`, those that are slow to compile, and clashing names.

use loopx_kernel::digest;
use serde_json::json;

use crate::scripted::{first, project_with, second};
use crate::support::{PLAIN, Project};

const CHECK: &str = "checker check --goal-id g --name a";

/// Pins another component by hand, as a pull would.
fn repin(project: &Project, component: &[u8]) {
    project.write("second.wasm", component);
    let registry = project.registry().replace("first.wasm", "second.wasm");
    project
        .set_registry(&registry.replace(&digest::of_bytes(first()), &digest::of_bytes(component)));
}

fn version(project: &Project) -> serde_json::Value {
    project.ok("pack inspect checker")["version"].take()
}

#[test]
fn a_changed_pin_waits_while_the_accepted_component_goes_on() {
    let project = project_with("checker", first());
    let wider =
        second(|manifest| manifest["actions"][0]["effects"] = json!(["put_row", "draft_todo"]));
    repin(&project, &wider);
    project.ok(CHECK);
    assert_eq!(version(&project), "1.0.0");
    assert!(project.shown("registry diff").contains("may draft todos"));
    project.ok("registry accept --as-owner");
    assert_eq!(version(&project), "2.0.0");

    // The user knows both now. Going back narrows, and going forth again widens.
    let pinned = project.registry();
    project.set_registry(&pinned.replace(&digest::of_bytes(&wider), &digest::of_bytes(first())));
    assert_eq!(version(&project), "1.0.0");
    project.set_registry(&pinned);
    assert_eq!(version(&project), "1.0.0");
}

#[test]
fn a_clones_pack_does_not_run_before_it_is_accepted() {
    let clone = Project::with(&project_with("checker", first()).registry());
    clone.write("first.wasm", first());
    clone.refused(CHECK, "authority_pending");
    clone.ok("status");
    clone.ok("registry check");
    clone.ok("registry accept --as-owner");
    clone.ok(CHECK);
}

/// A component with one function in which thousands of locals stay live across thousands of loops.
fn slow_to_compile() -> Vec<u8> {
    fn number(n: usize) -> Vec<u8> {
        let low = (n & 0x7f) as u8;
        if n < 0x80 {
            vec![low]
        } else {
            [vec![low | 0x80], number(n >> 7)].concat()
        }
    }
    let sized = |body: Vec<u8>| [number(body.len()), body].concat();
    let (locals, get, tee, add) = (3_000, 0x20, 0x22, 0x6a);
    let mut code = [vec![1], number(locals), vec![0x7f]].concat();
    for round in 0..30_000 {
        let (from, to) = (number(round % locals), number(round * 11 % locals));
        code.extend(
            [
                vec![0x03, 0x40, get],
                from,
                vec![get, 0, add, tee],
                to,
                vec![0x0d, 0, 0x0b],
            ]
            .concat(),
        );
    }
    code.extend([get, 0]);
    (0..locals).for_each(|local| code.extend([vec![get], number(local), vec![add]].concat()));
    code.push(0x0b);
    let module = [
        b"\0asm\x01\0\0\0\x01".to_vec(),
        sized(vec![1, 0x60, 1, 0x7f, 1, 0x7f]),
        vec![3],
        sized(vec![1, 0]),
        vec![7],
        sized(vec![1, 1, b'f', 0, 0]),
        vec![10],
        sized([vec![1], sized(code)].concat()),
    ];
    [b"\0asm\x0d\0\x01\0\x01".to_vec(), sized(module.concat())].concat()
}

#[test]
fn compiling_has_limits_and_holds_up_no_verb_that_stops_a_pack() {
    let component = slow_to_compile();
    for (limits, key, code) in [
        ("compile_seconds: 1", "compile_seconds", "pack_timed_out"),
        ("compile_mib: 32", "compile_mib", "pack_memory_exceeded"),
    ] {
        let project = Project::with(&format!(
            "{PLAIN}domain_packs: {{slow: {{enabled: true, limits: {{{limits}}}}}}}\n\
             packs: {{slow: {{source: slow.wasm, sha256: '{}'}}}}\n",
            digest::of_bytes(&component)
        ));
        project.write("slow.wasm", &component);
        for line in [
            "status",
            "goal pause --as-owner",
            "pack disable slow --as-owner",
            "doctor",
        ] {
            let stderr = project.command(line).output().unwrap().stderr;
            assert!(
                !String::from_utf8_lossy(&stderr).contains("Compiling pack slow"),
                "{line}"
            );
        }
        for line in [
            "registry accept --as-owner",
            "pack add slow.wasm --as-owner",
        ] {
            assert!(
                project.refused(line, code)["hint"]
                    .to_string()
                    .contains(key),
                "{line}"
            );
        }
        project.ok("pack remove slow --as-owner");
    }
}

#[test]
fn a_pack_keeps_a_name_or_a_flag_that_the_host_took_later() {
    let component = second(|manifest| {
        manifest["name"] = "registry".into();
        let arguments = manifest["commands"][0]["arguments"].as_array_mut().unwrap();
        arguments.push(json!({"name": "verbose", "type": "token"}));
    });
    let project = project_with("registry", component);
    project.ok("registry check --goal-id g --name a --verbose much --loopx-verbose");
    assert_eq!(
        project.rows("registry", "checks")[0]["given"]["verbose"],
        "much"
    );
    assert_eq!(project.ok("loopx-registry check")["problems"], json!([]));
    assert!(project.shown("--help").contains("loopx-registry"));
}
