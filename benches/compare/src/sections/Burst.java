import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The burst workload on the JDK's pool. Arguments: threads, queue capacity, burst size. */
public class Burst {
    // Longer than for the Rust contenders: the JIT needs time, and the JVM's CPU clock is coarse.
    private static final long PASS_NANOS = 400_000_000;

    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[0]);
        var queue = new ArrayBlockingQueue<Runnable>(Integer.parseInt(args[1]));
        int size = Integer.parseInt(args[2]);
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        var pool = new ThreadPoolExecutor(threads, threads, 60, TimeUnit.SECONDS, queue);
        try {
            pass(pool, size);
            pass(pool, size);
            long cpu = system.getProcessCpuTime();
            long wall = System.nanoTime();
            long jobs = pass(pool, size);
            double wallPerJob = (double) (System.nanoTime() - wall) / jobs;
            double cpuPerJob = (double) (system.getProcessCpuTime() - cpu) / jobs;
            System.out.println(
                "{\"jobs\":" + jobs + ",\"wall_ns\":" + wallPerJob + ",\"cpu_ns\":" + cpuPerJob + "}");
        } finally {
            pool.shutdownNow();
        }
    }

    private static long pass(ThreadPoolExecutor pool, int size) throws Exception {
        List<Future<Integer>> handles = new ArrayList<>(size);
        long jobs = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < PASS_NANOS; jobs += size) {
            for (int job = 0; job < size; job++) {
                int answer = job;
                handles.add(pool.submit(() -> answer));
            }
            for (int job = 0; job < size; job++) {
                if (handles.get(job).get() != job) {
                    throw new AssertionError("a job gave the wrong answer");
                }
            }
            handles.clear();
        }
        return jobs;
    }
}
