//! Adding a node of each type, and changing it in a graph or in an executable.

use warpcheck_runtime::graphs::{self, Executable, Task};
use warpcheck_runtime::{Action, Result, contexts};

use super::parameters::{Allocation, DriverKernel, Host, Kernel, Memset, allocation, any_task, other_type, task_of};
use crate::cudart::copies::{Copy3D, copy, from_symbol, to_symbol};
use crate::cudart::events::event;
use crate::cudart::launch::Attribute;
use crate::driver::copies::Copy3D as DriverCopy;
use crate::pointers::{In, Out};
use crate::{cudart, driver};

/// Exports the three calls that give a node a task: to add it, to change it, and to change it in an executable.
macro_rules! node_calls {
    ($finish:path; $(
        fn $add:ident $(& $add_twin:ident)?, $set:ident $(& $set_twin:ident)?, $update:ident $(& $update_twin:ident)?
        ($($parameters:tt)*) $task:block
    )*) => {
        exports! {
            $finish;
            $(
                fn $add $(& $add_twin)? (out: Out<u64>, graph: u64, after: In<u64>, count: usize, $($parameters)*) {
                    add(out, graph, after, count, $task?)
                }

                fn $set $(& $set_twin)? (node: u64, $($parameters)*) { graphs::set_task(node, $task?) }

                fn $update $(& $update_twin)? (executable: u64, node: u64, $($parameters)*) {
                    Executable::get(executable)?.set_task(node, $task?)
                }
            )*
        }
    };
}

node_calls! {
    cudart::status;

    fn cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams(kernel: In<Kernel>) { task_of(kernel) }
    fn cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams(copy: In<Copy3D>) { task_of(copy) }

    fn cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D
    (to: u64, from: u64, bytes: u64, kind: i32) { copy(to, from, bytes, kind).map(Task::Do) }

    fn cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol, cudaGraphExecMemcpyNodeSetParamsToSymbol
    (symbol: u64, from: u64, bytes: u64, offset: u64, kind: i32) { to_symbol(symbol, from, bytes, offset, kind).map(Task::Do) }

    fn cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol, cudaGraphExecMemcpyNodeSetParamsFromSymbol
    (to: u64, symbol: u64, bytes: u64, offset: u64, kind: i32) { from_symbol(to, symbol, bytes, offset, kind).map(Task::Do) }

    fn cudaGraphAddMemsetNode & cuGraphAddMemsetNode, cudaGraphMemsetNodeSetParams & cuGraphMemsetNodeSetParams,
        cudaGraphExecMemsetNodeSetParams & cuGraphExecMemsetNodeSetParams(memset: In<Memset>) { task_of(memset) }

    fn cudaGraphAddHostNode & cuGraphAddHostNode, cudaGraphHostNodeSetParams & cuGraphHostNodeSetParams,
        cudaGraphExecHostNodeSetParams & cuGraphExecHostNodeSetParams(host: In<Host>) { task_of(host) }

    fn cudaGraphAddEventRecordNode & cuGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent & cuGraphEventRecordNodeSetEvent,
        cudaGraphExecEventRecordNodeSetEvent & cuGraphExecEventRecordNodeSetEvent(handle: u64) { event(handle).map(|_| Task::Record(handle)) }

    fn cudaGraphAddEventWaitNode & cuGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent & cuGraphEventWaitNodeSetEvent,
        cudaGraphExecEventWaitNodeSetEvent & cuGraphExecEventWaitNodeSetEvent(handle: u64) { event(handle).map(|_| Task::Wait(handle)) }
}

node_calls! {
    driver::status;

    fn cuGraphAddKernelNode_v2, cuGraphKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams_v2(kernel: In<DriverKernel>) { task_of(kernel) }
    fn cuGraphAddMemcpyNode, cuGraphMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams(copy: In<DriverCopy>) { task_of(copy) }
}

exports! {
    cudart::status;

    fn cudaGraphAddEmptyNode & cuGraphAddEmptyNode(out: Out<u64>, graph: u64, after: In<u64>, count: usize) {
        add(out, graph, after, count, Task::Empty)
    }

    fn cudaGraphAddChildGraphNode & cuGraphAddChildGraphNode(out: Out<u64>, graph: u64, after: In<u64>, count: usize, child: u64) {
        add(out, graph, after, count, Task::Child(child))
    }

    fn cudaGraphExecChildGraphNodeSetParams & cuGraphExecChildGraphNodeSetParams(executable: u64, node: u64, child: u64) {
        Executable::get(executable)?.set_task(node, Task::Child(child))
    }

    fn cudaGraphAddMemAllocNode & cuGraphAddMemAllocNode(out: Out<u64>, graph: u64, after: In<u64>, count: usize, asked: Out<Allocation>) {
        add(out, graph, after, count, allocation(asked)?)
    }

    fn cudaGraphAddMemFreeNode & cuGraphAddMemFreeNode(out: Out<u64>, graph: u64, after: In<u64>, count: usize, address: u64) {
        add(out, graph, after, count, Task::Do(Action::Free(address)))
    }

    fn cudaGraphAddNode(out: Out<u64>, graph: u64, after: In<u64>, _edges: u64, count: usize, any: Out<[u64; 2]>) {
        add(out, graph, after, count, any_task::<Kernel, Copy3D>(any)?)
    }

    fn cudaGraphNodeSetParams(node: u64, any: Out<[u64; 2]>) { graphs::set_task(node, any_task::<Kernel, Copy3D>(any)?) }

    fn cudaGraphExecNodeSetParams(executable: u64, node: u64, any: Out<[u64; 2]>) {
        Executable::get(executable)?.set_task(node, any_task::<Kernel, Copy3D>(any)?)
    }

    fn cudaGraphKernelNodeSetAttribute & cuGraphKernelNodeSetAttribute(node: u64, id: u32, value: In<[u32; 16]>) {
        graphs::with_node(node, |node| match &mut node.task {
            Task::Do(Action::Launch(launch)) => Attribute::new(id, value.get()?).shape(&mut launch.shape),
            _ => Err(other_type(node)),
        })
    }

    fn cudaGraphKernelNodeGetParams(node: u64, out: Out<Kernel>) { out.set(graphs::with_node(node, Kernel::of)?) }
    fn cudaGraphMemsetNodeGetParams & cuGraphMemsetNodeGetParams(node: u64, out: Out<Memset>) { out.set(graphs::with_node(node, Memset::of)?) }
    fn cudaGraphChildGraphNodeGetGraph & cuGraphChildGraphNodeGetGraph(node: u64, out: Out<u64>) { subject(node, out, Task::Child) }
    fn cudaGraphEventRecordNodeGetEvent & cuGraphEventRecordNodeGetEvent(node: u64, out: Out<u64>) { subject(node, out, Task::Record) }
    fn cudaGraphEventWaitNodeGetEvent & cuGraphEventWaitNodeGetEvent(node: u64, out: Out<u64>) { subject(node, out, Task::Wait) }

    fn cudaGraphMemFreeNodeGetParams & cuGraphMemFreeNodeGetParams(node: u64, out: Out<u64>) {
        subject(node, out, |address| Task::Do(Action::Free(address)))
    }
}

exports! {
    driver::status;

    fn cuGraphAddNode_v2(out: Out<u64>, graph: u64, after: In<u64>, _edges: u64, count: usize, any: Out<[u64; 2]>) {
        add(out, graph, after, count, any_task::<DriverKernel, DriverCopy>(any)?)
    }

    fn cuGraphNodeSetParams(node: u64, any: Out<[u64; 2]>) { graphs::set_task(node, any_task::<DriverKernel, DriverCopy>(any)?) }

    fn cuGraphExecNodeSetParams(executable: u64, node: u64, any: Out<[u64; 2]>) {
        Executable::get(executable)?.set_task(node, any_task::<DriverKernel, DriverCopy>(any)?)
    }

    fn cuGraphKernelNodeGetParams_v2(node: u64, out: Out<DriverKernel>) {
        out.set(DriverKernel { common: graphs::with_node(node, Kernel::of)?, kernel: 0, context: contexts::top() })
    }
}

fn add(out: Out<u64>, graph: u64, after: In<u64>, count: usize, task: Task) -> Result<()> {
    out.set(graphs::add(graph, after.list(count)?, task)?)
}

/// Gives the one handle or address that a node has, if `expected` would make a task of its type from that.
fn subject(node: u64, out: Out<u64>, expected: fn(u64) -> Task) -> Result<()> {
    graphs::with_node(node, |node| match node.task {
        Task::Child(it) | Task::Record(it) | Task::Wait(it) | Task::Do(Action::Free(it))
            if expected(it).kind() == node.task.kind() =>
        {
            out.set(it)
        }
        _ => Err(other_type(node)),
    })
}
