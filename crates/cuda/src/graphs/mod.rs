//! Graphs and stream capture, whose calls are alike in both APIs.

mod capture;
mod executable;
mod inspection;
mod nodes;
mod parameters;
mod structure;
mod user_objects;
