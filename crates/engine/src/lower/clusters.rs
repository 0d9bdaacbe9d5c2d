//! Clusters of blocks. Their indices are modelled; their barriers, their scope and each other's shared memory are not.

use super::Refusal;
use super::builder::Builder;
use crate::ir::Source::{self, Constant};
use crate::ir::{Op, Special};

impl Builder<'_, '_> {
    /// An instruction with cluster scope means the same as with block scope, but only in a cluster of one block.
    pub fn refuse_in_larger_cluster(&mut self, opcode: &str) -> Result<(), Refusal> {
        let blocks = self.blocks_in_cluster()?;
        let is_larger = self.compute("setp.gt.u32", &[blocks, Constant(1)])?;
        let reason = format!("the PTX instruction `{opcode}` is not supported in a cluster of more than one block");
        self.when(is_larger, false, |builder| builder.emit(Op::Refuse(reason.into()), [], []));
        Ok(())
    }

    pub fn cluster_coordinate(&mut self, register: &str, axis: u8) -> Result<Source, Refusal> {
        let side = self.produce(Op::Special(Special::ClusterSide(axis)), &[], false);
        let (special, opcode) = match register {
            "%clusterid" => (Special::Block(axis), "div.u32"),
            "%nclusterid" => (Special::Blocks(axis), "div.u32"),
            "%cluster_ctaid" => (Special::Block(axis), "rem.u32"),
            _ => return Ok(side),
        };
        let blocks = self.produce(Op::Special(special), &[], false);
        self.compute(opcode, &[blocks, side])
    }

    pub fn rank_in_cluster(&mut self) -> Result<Source, Refusal> {
        (0..3).rev().try_fold(Constant(0), |rank, axis| {
            let inputs = [
                rank,
                self.cluster_coordinate("%cluster_nctaid", axis)?,
                self.cluster_coordinate("%cluster_ctaid", axis)?,
            ];
            self.compute("mad.lo.u32", &inputs)
        })
    }

    pub fn blocks_in_cluster(&mut self) -> Result<Source, Refusal> {
        (0..3).try_fold(Constant(1), |blocks, axis| {
            let side = self.cluster_coordinate("%cluster_nctaid", axis)?;
            self.compute("mul.lo.u32", &[blocks, side])
        })
    }
}
