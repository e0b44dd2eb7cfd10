import java.io.ByteArrayInputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;

/** With its defaults, HttpClient offers h2c with every request. Arguments: the URL, a CSV and a JSON body. */
public class Upgrading {
    static final HttpClient CLIENT = HttpClient.newHttpClient();

    public static void main(String[] arguments) throws Exception {
        String url = arguments[0], csv = Files.readString(Path.of(arguments[1])), json = arguments[2];
        String form = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\n"
            + csv + "\r\n--b--\r\n";
        post(url + "/train?name=java", "multipart/form-data; boundary=b", form);
        post(url + "/predict", "application/json", json);
    }

    /** Prints three answers: to a body of known length, to a chunked one, and to one that awaits 100 Continue. */
    static void post(String url, String type, String body) throws Exception {
        BodyPublisher whole = BodyPublishers.ofString(body);
        BodyPublisher chunked = BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(body.getBytes()));
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url)).header("Content-Type", type);
        for (HttpRequest each : new HttpRequest[] {
            request.POST(whole).build(), request.POST(chunked).build(), request.expectContinue(true).build()
        }) {
            System.out.println(CLIENT.send(each, BodyHandlers.ofString()).body());
        }
    }
}
