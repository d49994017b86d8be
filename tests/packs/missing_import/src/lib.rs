//! Imports an interface that no loopx has.

wit_bindgen::generate!({
    inline: "
        package example:weather@0.1.0;
        interface forecast { tomorrow: func() -> string; }
        world pack { import forecast; export manifest: func() -> string; }
    ",
});

struct Pack;

impl Guest for Pack {
    fn manifest() -> String {
        example::weather::forecast::tomorrow()
    }
}

export!(Pack);
