//! Whole graphs, and their edges. Every edge is a full dependency, whatever its edge data say.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use warpcheck_runtime::{Code, Error, Result, graphs, require_flags};

use crate::cudart::status;
use crate::pointers::{In, Out};

exports! {
    status;

    fn cudaGraphCreate & cuGraphCreate(out: Out<u64>, flags: u32) { require_flags(flags, 0).and_then(|()| out.set(graphs::create())) }
    fn cudaGraphDestroy & cuGraphDestroy(graph: u64) { graphs::destroy(graph) }
    fn cudaGraphClone & cuGraphClone(out: Out<u64>, graph: u64) { out.set(graphs::duplicate(graph)?) }
    fn cudaGraphDestroyNode & cuGraphDestroyNode(node: u64) { graphs::remove(node) }
    fn cudaGraphNodeFindInClone & cuGraphNodeFindInClone(out: Out<u64>, node: u64, clone: u64) { out.set(graphs::find_in_clone(node, clone)?) }
    fn cudaGraphNodeGetType & cuGraphNodeGetType(node: u64, out: Out<u32>) { graphs::with_node(node, |node| out.set(node.task.kind())) }
    fn cudaGraphGetNodes & cuGraphGetNodes(graph: u64, out: Out<u64>, count: Out<usize>) { give(&[(out, nodes_where(graph, |_| true)?)], count) }

    fn cudaGraphGetRootNodes & cuGraphGetRootNodes(graph: u64, out: Out<u64>, count: Out<usize>) {
        give(&[(out, nodes_where(graph, <[u64]>::is_empty)?)], count)
    }

    fn cudaGraphGetEdges & cuGraphGetEdges_v2(graph: u64, from: Out<u64>, to: Out<u64>, data: Out<u64>, count: Out<usize>) {
        let (starts, ends) = edges(graph)?.into_iter().unzip();
        give(&[(from, starts), (to, ends), (data, Vec::new())], count)
    }

    fn cudaGraphNodeGetDependencies & cuGraphNodeGetDependencies_v2(node: u64, out: Out<u64>, data: Out<u64>, count: Out<usize>) {
        give(&[(out, graphs::with_node(node, |node| Ok(node.after.clone()))?), (data, Vec::new())], count)
    }

    fn cudaGraphNodeGetDependentNodes & cuGraphNodeGetDependentNodes_v2(node: u64, out: Out<u64>, data: Out<u64>, count: Out<usize>) {
        give(&[(out, nodes_where(graphs::owner(node)?, |after| after.contains(&node))?), (data, Vec::new())], count)
    }

    fn cudaGraphAddDependencies & cuGraphAddDependencies_v2(graph: u64, from: In<u64>, to: In<u64>, _data: u64, count: usize) {
        graphs::set_edges(graph, &pairs(from, to, count)?, true)
    }

    fn cudaGraphRemoveDependencies & cuGraphRemoveDependencies_v2(graph: u64, from: In<u64>, to: In<u64>, _data: u64, count: usize) {
        graphs::set_edges(graph, &pairs(from, to, count)?, false)
    }

    fn cudaGraphDebugDotPrint & cuGraphDebugDotPrint(graph: u64, path: In<c_char>) {
        let unwritten = |error| Error::new(Code::OperatingSystem, format!("cannot write the file: {error}"));
        std::fs::write(OsStr::from_bytes(path.until_zero()?), drawing(graph)?).map_err(unwritten)
    }
}

/// Fills lists of one length, and pads them with zeros. With no room for the first, it only gives that length.
fn give(lists: &[(Out<u64>, Vec<u64>)], count: Out<usize>) -> Result<()> {
    let (first, len) = (lists[0].0, lists[0].1.len());
    if first.is_null() {
        return count.set(len);
    }
    let room = count.as_argument().get()?;
    for (out, values) in lists.iter().filter(|(out, _)| !out.is_null()) {
        out.set_all(values.iter().copied().chain(std::iter::repeat(0)).take(room))?;
    }
    count.set(len.min(room))
}

/// The test is given the nodes that each depends on.
fn nodes_where(graph: u64, test: impl Fn(&[u64]) -> bool) -> Result<Vec<u64>> {
    Ok(graphs::outline(graph)?.into_iter().filter(|(_, after)| test(after)).map(|(node, _)| node).collect())
}

fn edges(graph: u64) -> Result<Vec<(u64, u64)>> {
    let into = |(node, after): (u64, Vec<u64>)| after.into_iter().map(move |earlier| (earlier, node));
    Ok(graphs::outline(graph)?.into_iter().flat_map(into).collect())
}

fn pairs(from: In<u64>, to: In<u64>, count: usize) -> Result<Vec<(u64, u64)>> {
    (0..count).map(|index| Ok((from.at(index)?, to.at(index)?))).collect()
}

fn drawing(graph: u64) -> Result<String> {
    let label = |node| graphs::with_node(node, |it| Ok(format!("    n{node:x} [label={:?}];\n", it.task.name())));
    let labels: String = nodes_where(graph, |_| true)?.into_iter().map(label).collect::<Result<_>>()?;
    let arrows: Vec<_> = edges(graph)?.into_iter().map(|(from, to)| format!("    n{from:x} -> n{to:x};\n")).collect();
    Ok(format!("digraph {{\n{labels}{}}}\n", arrows.concat()))
}
