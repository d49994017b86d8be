//! Imports a later minor version of the host interface, which wasmtime alone would link.

wit_bindgen::generate!({
    inline: "
        package loopx:pack@1.99.0;
        interface host { log: func(message: string); }
        world pack { import host; export manifest: func() -> string; }
    ",
});

struct Pack;

impl Guest for Pack {
    fn manifest() -> String {
        loopx::pack::host::log("from the future");
        "{}".into()
    }
}

export!(Pack);
