import io.netty.channel.DefaultEventLoopGroup;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * The work of loop_bench.cc, on the faster of Netty's two loops for each kind. Takes the kind, the
 * size of a burst, and the seconds to warm up and to measure. Prints the items done each second.
 */
public final class NettyBench {
  /** Every post shares one of these, so Netty allocates no task. */
  private static final class Count implements Runnable {
    long before0, before1, before2, before3, before4, before5, before6, before7;
    long value;
    long after0, after1, after2, after3, after4, after5, after6, after7;

    @Override
    public void run() {
      value++;
    }
  }

  private static final long HOUR_MICROS = 3_600_000_000L;

  private final Count done = new Count();
  private final EventLoop loop;
  private final int size;

  private NettyBench(EventLoop loop, int size) {
    this.loop = loop;
    this.size = size;
  }

  private void postBurst(Runnable finish) {
    for (int i = 0; i < size; i++) loop.execute(done);
    loop.execute(finish);
  }

  private Consumer<Runnable> timerBursts() {
    long[] delays = new Random(1).longs(size, HOUR_MICROS, 2 * HOUR_MICROS).toArray();
    Future<?>[] timers = new Future<?>[size];
    return finish -> loop.execute(() -> {
      for (int i = 0; i < size; i++) {
        timers[i] = loop.schedule(done, delays[i], TimeUnit.MICROSECONDS);
      }
      for (Future<?> timer : timers) done.value += timer.cancel(false) ? 1 : 0;
      loop.execute(finish);
    });
  }

  private double rate(Consumer<Runnable> burst, double seconds) throws InterruptedException {
    done.value = 0;
    long expected = 0;
    long start = System.nanoTime();
    double elapsed = 0;
    for (; elapsed < seconds; elapsed = (System.nanoTime() - start) / 1e9) {
      CountDownLatch finished = new CountDownLatch(1);
      burst.accept(finished::countDown);
      finished.await();
      expected += size;
    }
    if (done.value != expected) throw new IllegalStateException("work was lost");
    return expected / elapsed;
  }

  public static void main(String[] args) throws InterruptedException {
    String kind = args[0];
    EventLoopGroup group =
        kind.equals("Timers") ? new DefaultEventLoopGroup(1) : new NioEventLoopGroup(1);
    try {
      NettyBench bench = new NettyBench(group.next(), Integer.parseInt(args[1]));
      Consumer<Runnable> burst = switch (kind) {
        case "FromAnotherThread" -> bench::postBurst;
        case "FromTheLoop" -> finish -> bench.loop.execute(() -> bench.postBurst(finish));
        case "Timers" -> bench.timerBursts();
        default -> throw new IllegalArgumentException("unknown kind: " + kind);
      };
      bench.rate(burst, Double.parseDouble(args[2]));
      System.out.println(bench.rate(burst, Double.parseDouble(args[3])));
    } finally {
      group.shutdownGracefully(0, 0, TimeUnit.SECONDS);
    }
  }
}
