//! The start and the end of each kind of job.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use warpcheck_checks::kernel::KernelChecks;
use warpcheck_checks::streams::{Clock, Moment, Recorder, Work};
use warpcheck_engine::{Kernel, Launch, LaunchConfig, Observer, Outcome, StopReason};
use warpcheck_report::{Place, Skip};

use super::Grids;
use super::queues::{Pace, Running, State};
use crate::family::Family;
use crate::operation::Job;
use crate::process::{self, reporter, settings};
use crate::{Code, HostFunction, Runtime};

thread_local! {
    static IS_HOST_FUNCTION_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_in_host_function() -> bool {
    IS_HOST_FUNCTION_THREAD.get()
}

impl Runtime {
    pub(super) fn start_job(&'static self, work: Arc<Work>, job: Job) {
        let has_failed = self.scheduler.queues.lock().failure.is_some();
        self.or_fail(work.moment, || match job {
            Job::Host(function) => self.hand_to_host_thread(work.clone(), function),
            _ if has_failed => self.end(work.moment),
            Job::Launch { function, config, is_checked } if function.kernel.runtime_calls.is_empty() => {
                self.start_launch(&work, &function.kernel, config, is_checked)
            }
            Job::Launch { .. } | Job::Branch(_) => {
                self.set_running(&work, Box::new(Family::new(self, work.clone(), job)), None)
            }
            Job::Reset(conditions) => {
                conditions.iter().for_each(|condition| condition.reset());
                self.end(work.moment);
            }
            Job::Copy(copy) => self.do_bulk(&work, |recorder| copy.run(self, &work, recorder)),
            Job::Fill(fill) => self.do_bulk(&work, |recorder| fill.run(self, recorder)),
            Job::Free(buffer) => {
                self.release(&buffer, Some(&work));
                self.end(work.moment);
            }
            Job::Mark(_) | Job::Allocate => self.end(work.moment),
        });
    }

    /// Turns a failure of warpcheck's own into a refusal and a failed device, so that the host does not wait for ever.
    pub(super) fn or_fail<T>(&self, moment: Moment, body: impl FnOnce() -> T) -> Option<T> {
        let failed = |panic| {
            process::refuse_for_panic(panic);
            self.fail(Code::Unknown);
            self.end(moment);
        };
        catch_unwind(AssertUnwindSafe(body)).map_err(failed).ok()
    }

    fn do_bulk(&'static self, work: &Arc<Work>, run: impl FnOnce(Option<&Recorder>)) {
        let recorder = self.recorder(work, None);
        run(recorder.as_deref());
        recorder.inspect(|recorder| self.compare(work, recorder));
        self.end(work.moment);
    }

    fn start_launch(&self, work: &Arc<Work>, kernel: &Arc<Kernel>, config: LaunchConfig, is_checked: bool) {
        let recorder = if is_checked { self.begin_recorder(work, Some(kernel.clone())) } else { None };
        let observers = recorder.iter().map(|recorder| recorder.clone() as _).collect();
        let launch = self.new_launch(kernel, config, is_checked, Place::Host(work.stack.clone()), observers);
        let helpers = launch.workers_worth_waking() - 1;
        self.set_running(work, Box::new(launch), recorder);
        self.scheduler.bell.ring(helpers);
    }

    /// Adds the checks of a single launch to `observers`.
    pub(crate) fn new_launch(
        &self,
        kernel: &Arc<Kernel>,
        config: LaunchConfig,
        is_checked: bool,
        launched_at: Place,
        mut observers: Vec<Arc<dyn Observer>>,
    ) -> Launch {
        let skip_all = Skip { memory: true, uninitialized: true, races: true, host: true };
        let skip = if is_checked { settings().skip } else { skip_all };
        self.comparer().inspect(|comparer| comparer.launching(kernel, &config, launched_at.clone()));
        self.has_launched.store(true, Release);
        observers
            .insert(0, KernelChecks::new(&self.device, kernel.clone(), &config, launched_at, skip, reporter().clone()));
        Launch::new(self.device.clone(), kernel.clone(), config, observers)
    }

    fn set_running(&self, work: &Arc<Work>, launch: Box<dyn Grids>, recorder: Option<Arc<Recorder>>) {
        let running = Arc::new(Running { work: work.clone(), launch, recorder, started: Instant::now() });
        if let Some(state) = self.scheduler.queues.lock().state(work.moment) {
            *state = State::Running(running, Pace::default());
        }
    }

    pub(super) fn end_launch(&'static self, running: &Running, outcome: Outcome) {
        self.comparer().inspect(|comparer| comparer.launched());
        if let Some(recorder) = &running.recorder {
            self.or_fail(running.work.moment, || self.compare(&running.work, recorder));
        }
        match outcome {
            Outcome::Completed => {}
            Outcome::Assert => self.fail(Code::Assert),
            Outcome::Trap | Outcome::Stopped(StopReason::Interrupted) => self.fail(Code::LaunchFailure),
            Outcome::StackOverflow => self.fail(Code::IllegalAddress),
            Outcome::Unsupported => self.fail(Code::NotSupported),
            Outcome::Stopped(StopReason::Deadlock) => self.fail(Code::LaunchTimeout),
        }
        self.end(running.work.moment);
    }

    /// For work that lasts, and may hand over to other work meanwhile.
    pub(crate) fn begin_recorder(&self, work: &Arc<Work>, kernel: Option<Arc<Kernel>>) -> Option<Arc<Recorder>> {
        self.recorder(work, kernel).inspect(|recorder| self.races.lock().begin(recorder.clone()))
    }

    fn recorder(&self, work: &Arc<Work>, kernel: Option<Arc<Kernel>>) -> Option<Arc<Recorder>> {
        let workers = if kernel.is_some() { super::worker_count() } else { 1 };
        (!settings().skip.races)
            .then(|| Recorder::new(work.clone(), kernel, workers, self.scheduler.is_unrivalled.clone()))
    }

    pub(crate) fn compare(&'static self, work: &Work, recorder: &Arc<Recorder>) {
        let settled = self.scheduler.queues.lock().settled.clone();
        let used = self.races.lock().end(recorder, &settled);
        self.guards.close(self, used, work.moment);
    }

    /// Other launches die with the context: they are dropped where they are.
    fn fail(&self, code: Code) {
        let mut queues = self.scheduler.queues.lock();
        queues.failure.get_or_insert(code);
        queues.running().iter().for_each(|running| queues.end(running.work.moment));
    }

    fn end(&self, moment: Moment) {
        let scheduler = &self.scheduler;
        let mut queues = scheduler.queues.lock();
        queues.end(moment);
        scheduler.endings.fetch_add(1, Release);
        if !queues.is_empty() && (is_in_host_function() || !process::is_own_thread()) {
            scheduler.bell.ring(1);
        }
        if queues.host.wake_at == 0 {
            queues.host.wake_at = u64::MAX;
            scheduler.for_hosts.notify_all();
        }
    }

    /// As on a GPU, one thread runs all host functions, which may block.
    fn hand_to_host_thread(&'static self, work: Arc<Work>, function: HostFunction) {
        static INBOX: OnceLock<mpsc::Sender<(Arc<Work>, HostFunction)>> = OnceLock::new();
        let inbox = INBOX.get_or_init(|| {
            let (sender, receiver) = mpsc::channel::<(Arc<Work>, HostFunction)>();
            process::spawn("warpcheck-callback", move || {
                IS_HOST_FUNCTION_THREAD.set(true);
                receiver.iter().for_each(|(work, function)| self.call_host_function(&work, &function));
            });
            sender
        });
        if let Some(state) = self.scheduler.queues.lock().state(work.moment) {
            *state = State::InHostFunction;
        }
        _ = inbox.send((work, function));
    }

    /// A host function often signals another host thread, unseen, so it counts as a wait for all before it.
    fn call_host_function(&'static self, work: &Work, function: &HostFunction) {
        let queues = self.scheduler.queues.lock();
        let failure = queues.failure;
        let mut before: Clock = work.clock.clone();
        before.meet(&queues.ended);
        self.acknowledge(queues, &before);
        (function.run)(failure);
        self.end(work.moment);
    }
}
