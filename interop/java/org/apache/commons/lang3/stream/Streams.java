package org.apache.commons.lang3.stream;

import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Iceberg's variant reader calls this method, which the commons-lang3 that comes with Spark lacks. */
public final class Streams {
  public static <E> Stream<E> of(Iterable<E> items) {
    return StreamSupport.stream(items.spliterator(), false);
  }
}
