package io.tidegate;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.ObjectName;

/** The JMX bean: each metric and the status as attributes, and the controls as operations. */
public final class Bean extends Operations implements AutoCloseable {
    public static final String NAME = "io.tidegate:type=Tidegate";
    private static final String STATUS = "Status";
    private static final long SNAPSHOT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Log log;
    private final List<ObjectName> registered = new ArrayList<>();
    private Map<String, Sample> snapshot;
    private long snapshotAt;

    private Bean(Pacing pacing, Log log) {
        super(pacing);
        this.log = log;
    }

    /** Registers this bean and the command's. Logs a failure, and never throws. */
    public static Bean register(Pacing pacing, Log log) {
        Bean bean = new Bean(pacing, log);
        bean.add(new CommandBean(pacing, bean::afterRequest), CommandBean.NAME);
        bean.add(bean, NAME);
        return bean;
    }

    private void add(Operations bean, String name) {
        try {
            registered.add(ManagementFactory.getPlatformMBeanServer()
                .registerMBean(bean, new ObjectName(name)).getObjectName());
        } catch (JMException | RuntimeException failure) {
            log.write(Log.Level.ERROR, "cannot register " + name + ": " + failure);
        }
    }

    @Override
    public synchronized void close() {
        for (ObjectName name : registered) {
            try {
                ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
            } catch (JMException failure) {
                log.write(Log.Level.WARNING, "cannot unregister " + name + ": " + failure);
            }
        }
        registered.clear();
    }

    @Override
    String reply(Answer answer) {
        return answer.toString();
    }

    @Override
    synchronized void afterRequest() {
        snapshot = null;
    }

    @Override
    public Object getAttribute(String name) throws AttributeNotFoundException {
        List<Attribute> found = getAttributes(new String[] {name}).asList();
        if (found.isEmpty()) {
            throw new AttributeNotFoundException(name);
        }
        return found.get(0).getValue();
    }

    @Override
    public AttributeList getAttributes(String[] names) {
        Map<String, Sample> samples = null;
        AttributeList found = new AttributeList();
        for (String name : names) {
            if (STATUS.equals(name)) {
                found.add(new Attribute(name, status()));
                continue;
            }
            samples = samples == null ? snapshot() : samples;
            if (samples.containsKey(name)) {
                found.add(new Attribute(name, samples.get(name).value));
            }
        }
        return found;
    }

    /** Made afresh each time, since a reload adds and drops metrics. */
    @Override
    public MBeanInfo getMBeanInfo() {
        List<MBeanAttributeInfo> attributes = new ArrayList<>();
        attributes.add(readOnly(STATUS, String.class, "The answer to status, as JSON"));
        for (Sample sample : snapshot().values()) {
            attributes.add(readOnly(sample.flatName(), Double.class, sample.help));
        }
        return new MBeanInfo(Bean.class.getName(), "tidegate's metrics and controls",
            attributes.toArray(new MBeanAttributeInfo[0]), null,
            super.getMBeanInfo().getOperations(), null);
    }

    /** Hadoop's /jmx, like many clients, asks for one attribute at a time. They share a snapshot. */
    private synchronized Map<String, Sample> snapshot() {
        if (snapshot == null || System.nanoTime() - snapshotAt > SNAPSHOT_NANOS) {
            Map<String, Sample> fresh = new LinkedHashMap<>();
            pacing.samples().forEach(sample -> fresh.put(sample.flatName(), sample));
            snapshot = fresh;
            snapshotAt = System.nanoTime();
        }
        return snapshot;
    }

    private static MBeanAttributeInfo readOnly(String name, Class<?> type, String help) {
        return new MBeanAttributeInfo(name, type.getName(), help, true, false, false);
    }
}
