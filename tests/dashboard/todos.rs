//! Adding and editing todos.

use crate::client::Server;
use crate::support::{PLAIN, Project, text};

fn with_text(text: &str) -> (Project, Server) {
    let project = Project::with(PLAIN);
    project.write("ticket.md", text);
    project.ok("todo add --text-file ticket.md --validation-command true");
    let server = Server::start(&project, "--as-owner");
    (project, server)
}

fn stored_text(project: &Project) -> String {
    text(&project.ok("todo show --todo-id todo-1")["todo"]["text"]).into()
}

#[test]
fn an_edit_keeps_the_texts_own_line_breaks() {
    for line_break in ["\n", "\r\n"] {
        let (project, server) = with_text(&format!("One{line_break}Two"));
        let form = server
            .form("/todos/todo-1/edit")
            .with("text", "One\r\nTwo\r\nThree");
        assert_eq!(server.post(&form).status, 303);
        assert_eq!(
            stored_text(&project),
            ["One", "Two", "Three"].join(line_break)
        );
    }
}

#[test]
fn an_edit_made_meanwhile_is_shown_and_not_overwritten() {
    let (project, server) = with_text("First");
    let form = server.form("/todos/todo-1/edit").with("text", "Mine");
    project.ok("todo edit --todo-id todo-1 --text Theirs");
    let refused = server.post(&form);
    assert_eq!(
        (refused.status, stored_text(&project).as_str()),
        (409, "Theirs")
    );
    assert!(refused.body.contains("Theirs") && refused.body.contains("Mine</textarea>"));
}

#[test]
fn an_edit_adds_and_removes_dependencies_and_keeps_the_check() {
    let (project, server) = with_text("First");
    let others = [(); 2].map(|()| project.add_todo("--validation review_packet"));
    for other in others {
        let form = server.form("/todos/todo-1/edit").with("text", "First");
        assert_eq!(server.post(&form.with("after", &other)).status, 303);
        let shown = project.ok("todo show --todo-id todo-1");
        assert_eq!(shown["todo"]["after"], serde_json::json!([other]));
        assert_eq!(shown["check"], "true");
    }
}

#[test]
fn a_todo_that_cannot_be_added_is_refused_with_its_cause() {
    let (project, server) = with_text("First");
    let form = server.form("/goals/g/todos/new");
    let typed = form.with("text", "Second");
    for (form, status, cause) in [
        (form.with("text", " \r\n"), 400, "Text is empty"),
        (typed.with("priority", "P9"), 400, "P9"),
        (typed.with("after", "todo-9"), 404, "no todo"),
        (
            typed.with("command", "true").with("validator", "v"),
            400,
            "both are given",
        ),
    ] {
        let refused = server.post(&form);
        assert!(
            refused.status == status && refused.body.contains(cause),
            "{}",
            refused.body
        );
    }
    assert_eq!(project.ok("todo list")["total"], 1);
}
