//! Stream capture.

use warpcheck_runtime::graphs::CaptureMode;
use warpcheck_runtime::{Code, Error, require_flags};

use crate::cudart::{on_stream, status};
use crate::pointers::{In, Out};

const REPLACE: u32 = 1;

exports! {
    status;

    fn cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz & cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(stream: u64, mode: u32) {
        on_stream(stream)?.1.begin_capture(CaptureMode::numbered(mode)?, None)
    }

    fn cudaStreamBeginCaptureToGraph | cudaStreamBeginCaptureToGraph_ptsz & cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz(
        stream: u64, graph: u64, after: In<u64>, _edges: u64, count: usize, mode: u32
    ) {
        on_stream(stream)?.1.begin_capture(CaptureMode::numbered(mode)?, Some((graph, after.list(count)?)))
    }

    fn cudaStreamEndCapture | cudaStreamEndCapture_ptsz & cuStreamEndCapture | cuStreamEndCapture_ptsz(stream: u64, graph: Out<u64>) {
        graph.set_if_wanted(0)?;
        graph.set_if_wanted(on_stream(stream)?.1.end_capture()?)
    }

    fn cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz & cuStreamIsCapturing | cuStreamIsCapturing_ptsz(stream: u64, out: Out<u32>) {
        on_stream(stream)?.1.with_capture(|status, _| out.set(status as u32))
    }

    fn cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz & cuStreamGetCaptureInfo_v3 | cuStreamGetCaptureInfo_v3_ptsz(
        stream: u64, out: Out<u32>, id: Out<u64>, graph: Out<u64>, after: Out<*const u64>, edges: Out<*const u64>, count: Out<usize>
    ) {
        on_stream(stream)?.1.with_capture(|status, point| {
            out.set(status as u32)?;
            let Some(point) = point else { return Ok(()) };
            point.lent_edges = vec![0; point.after.len()];
            id.set_if_wanted(point.capture.id).and(graph.set_if_wanted(point.capture.graph))?;
            after.set_if_wanted(point.after.as_ptr()).and(edges.set_if_wanted(point.lent_edges.as_ptr()))?;
            count.set_if_wanted(point.after.len())
        })
    }

    fn cudaStreamUpdateCaptureDependencies | cudaStreamUpdateCaptureDependencies_ptsz
        & cuStreamUpdateCaptureDependencies_v2 | cuStreamUpdateCaptureDependencies_v2_ptsz(
        stream: u64, after: In<u64>, _edges: u64, count: usize, flags: u32
    ) {
        require_flags(flags, REPLACE)?;
        let after = after.list(count)?;
        on_stream(stream)?.1.with_capture(|_, point| {
            let point = point.ok_or_else(|| Error::new(Code::IllegalState, "the stream has no active capture"))?;
            if flags == REPLACE {
                point.after.clear();
            }
            point.depend_on(after);
            Ok(())
        })
    }

    fn cudaThreadExchangeStreamCaptureMode & cuThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        mode.set(CaptureMode::numbered(mode.as_argument().get()?)?.exchange() as u32)
    }
}
