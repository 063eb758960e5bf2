import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.variants.Variant;

/** Reads a table with Iceberg's generic API, which has types that Spark lacks. See peers/iceberg_java.py. */
public final class GenericRows {
  /** The rows as JSON, each a struct. A value is null, or a pair of a kind and its content. */
  public static String read(String metadataFile) throws IOException {
    Table table = load(metadataFile);
    List<Object> rows = new ArrayList<>();
    try (CloseableIterable<Record> records = IcebergGenerics.read(table).build()) {
      records.forEach(record -> rows.add(tagged(table.schema().asStruct(), record)));
    }
    List<String> columns = table.schema().columns().stream().map(Types.NestedField::name).toList();
    return json(Map.of("columns", columns, "rows", rows));
  }

  static Table load(String metadataFile) {
    return new HadoopTables(new Configuration()).load(metadataFile);
  }

  static String json(Object value) throws IOException {
    return new ObjectMapper().writeValueAsString(value);
  }

  static String hex(ByteBuffer bytes) {
    return bytes == null ? null : HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes));
  }

  private static Object tagged(Type type, Object value) {
    if (value == null) {
      return null;
    }
    if (type instanceof Types.TimestampNanoType nano && value instanceof Long) {
      // The reader leaves a value of this type unconverted when it takes it from the partition.
      return pair(nano.shouldAdjustToUTC() ? "timestamptz" : "timestamp", value);
    }
    return switch (type.typeId()) {
      case BOOLEAN -> pair("boolean", value);
      case INTEGER, LONG -> pair("int", value);
      case FLOAT, DOUBLE -> pair("float", Double.toHexString(((Number) value).doubleValue()));
      case DECIMAL -> pair("decimal", ((BigDecimal) value).toPlainString());
      case DATE -> pair("date", ((LocalDate) value).toEpochDay());
      case TIME -> pair("time", ((LocalTime) value).toNanoOfDay());
      case TIMESTAMP, TIMESTAMP_NANO ->
          value instanceof OffsetDateTime zoned
              ? pair("timestamptz", nanos(zoned.toInstant()))
              : pair("timestamp", nanos(((LocalDateTime) value).toInstant(ZoneOffset.UTC)));
      case STRING, UUID -> pair("string", value.toString());
      case FIXED -> pair("binary", hex(ByteBuffer.wrap((byte[]) value)));
      case BINARY -> pair("binary", hex((ByteBuffer) value));
      case VARIANT -> pair("variant", halves((Variant) value));
      case STRUCT -> pair("struct", type.asStructType().fields().stream()
          .map(field -> pair(field.name(), tagged(field.type(), ((Record) value).getField(field.name()))))
          .toList());
      case LIST -> pair("list", ((List<?>) value).stream()
          .map(element -> tagged(type.asListType().elementType(), element))
          .toList());
      case MAP -> pair("map", ((Map<?, ?>) value).entrySet().stream()
          .map(entry -> pair(
              tagged(type.asMapType().keyType(), entry.getKey()),
              tagged(type.asMapType().valueType(), entry.getValue())))
          .toList());
      default -> throw new UnsupportedOperationException("A value of type " + type);
    };
  }

  private static Object pair(Object first, Object second) {
    return Arrays.asList(first, second);
  }

  private static Object nanos(Instant instant) {
    BigDecimal seconds = BigDecimal.valueOf(instant.getEpochSecond());
    return seconds.movePointRight(9).add(BigDecimal.valueOf(instant.getNano())).toBigIntegerExact();
  }

  private static Object halves(Variant variant) {
    ByteBuffer metadata = ByteBuffer.allocate(variant.metadata().sizeInBytes()).order(ByteOrder.LITTLE_ENDIAN);
    ByteBuffer value = ByteBuffer.allocate(variant.value().sizeInBytes()).order(ByteOrder.LITTLE_ENDIAN);
    variant.metadata().writeTo(metadata, 0);
    variant.value().writeTo(value, 0);
    return pair(hex(metadata.clear()), hex(value.clear()));
  }
}
