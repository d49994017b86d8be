//! The owner's console: pages drawn anew for each request, and decisions on what they show.

mod act;
mod card;
mod confirm;
mod excerpt;
mod fields;
mod guard;
mod layout;
mod page_context;
mod pages;
mod parts;
mod routes;
mod server;

pub use server::Server;
