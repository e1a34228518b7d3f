import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Usage: CopyLines BOOTSTRAP TOPIC CODEC SOURCE COPY. Copies a file through a new topic. */
public class CopyLines {
  public static void main(String[] args) throws Exception {
    String bootstrap = args[0];
    String topic = args[1];
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
      admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
    }
    write(bootstrap, topic, args[2], Path.of(args[3]));
    read(bootstrap, new TopicPartition(topic, 0), Path.of(args[4]));
  }

  static void write(String bootstrap, String topic, String codec, Path source) throws Exception {
    Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "compression.type", codec);
    var failure = new AtomicReference<Exception>();
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(config, bytes, bytes);
        BufferedReader lines = Files.newBufferedReader(source, StandardCharsets.ISO_8859_1)) {
      for (String line; (line = lines.readLine()) != null;) {
        producer.send(new ProducerRecord<>(topic, line.getBytes(StandardCharsets.ISO_8859_1)),
            (metadata, error) -> failure.compareAndSet(null, error));
      }
    }
    if (failure.get() != null) {
      throw failure.get();
    }
  }

  static void read(String bootstrap, TopicPartition partition, Path copy) throws Exception {
    var bytes = new ByteArrayDeserializer();
    try (var consumer = new KafkaConsumer<>(Map.of("bootstrap.servers", bootstrap), bytes, bytes);
        OutputStream output = new BufferedOutputStream(Files.newOutputStream(copy))) {
      consumer.assign(List.of(partition));
      consumer.seekToBeginning(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      while (consumer.position(partition) < end) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          output.write(record.value());
          output.write('\n');
        }
      }
    }
  }
}
