//! Imports nothing of loopx's, so only its exports show that it is for a later version.

wit_bindgen::generate!({
    inline: "
        package loopx:pack@99.0.0;
        interface guest { manifest: func() -> string; }
        world pack { export guest; }
    ",
});

struct Pack;

impl exports::loopx::pack::guest::Guest for Pack {
    fn manifest() -> String {
        "{}".into()
    }
}

export!(Pack);
